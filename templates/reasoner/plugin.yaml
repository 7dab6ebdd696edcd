# yaml-language-server: $schema=node_modules/glovebox/dist/schemas/manifest.json
id: "PLUGIN_ID"
version: 0.1.0
sdk_version: 1
author: Your name
description: Finds where a measurement crosses zero, by halving a range.
type: reasoner
entrypoint: index.ts
# A reasoner needs no capabilities. This one gives the example contract something to steer.
capabilities:
  - id: PLUGIN_ID.measure
    description: How far a number's square is above 2.
    input_schema:
      x: { type: number, description: The number to try }
    example: { x: 1.5 }
    metrics: [miss]
