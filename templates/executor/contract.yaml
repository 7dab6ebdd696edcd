# yaml-language-server: $schema=node_modules/glovebox/dist/schemas/contract.json
# glovebox run contract.yaml --grant PLUGIN_ID=system_call
name: PLUGIN_ID-example
plugins: [.]
steps:
  - id: greet
    capability: PLUGIN_ID.run
    inputs:
      job_spec: { command: [echo, hello] }
