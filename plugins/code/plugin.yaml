id: glovebox.code
name: Code mode
version: 1.0.0
sdk_version: 1
author: Glovebox
license: MIT
description: Runs a model's script, which can call the tools that the model was offered.
entrypoint: index.ts
capabilities:
  - id: code.run
    description: Runs the body of an async TypeScript function.
    input_schema:
      - { name: source, type: string, description: The script. }
      - { name: tools, type: array, items: { type: string }, description: The names of the tools. }
