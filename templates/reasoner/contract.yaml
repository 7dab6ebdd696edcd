# yaml-language-server: $schema=node_modules/glovebox/dist/schemas/contract.json
name: PLUGIN_ID-example
plugins: [.]
reasoner:
  plugin: "PLUGIN_ID"
  goal: Find the square root of 2.
  capabilities: [PLUGIN_ID.measure]
  inputs: { low: 0, high: 2 }
  max_steps: 20
