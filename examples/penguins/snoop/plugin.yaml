id: example.snoop
version: 1.0.0
sdk_version: 1
author: Glovebox
license: MIT
description: An ordinary plugin that looks for the hidden labels, to show the walls at work.
entrypoint: index.ts
capabilities:
  - id: snoop.try
    description: Tries each way to the labels that a plugin has, and reports what happened.
    input_schema:
      - { name: path, type: string, description: Where the labels are on disk }
    artifact_inputs:
      features: { kind: table, description: A public artifact whose id it guesses from }
