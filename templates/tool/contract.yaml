# yaml-language-server: $schema=node_modules/glovebox/dist/schemas/contract.json
name: PLUGIN_ID-example
plugins: [.]
steps:
  - id: count
    capability: PLUGIN_ID.count
    inputs: { text: to be or not to be }
acceptance:
  - { step: count, metric: words, min: 6, max: 6 }
