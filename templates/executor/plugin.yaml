# yaml-language-server: $schema=node_modules/glovebox/dist/schemas/manifest.json
id: "PLUGIN_ID"
version: 0.1.0
sdk_version: 1
author: Your name
description: Runs jobs on this machine, and reports how long each took.
type: executor
entrypoint: index.ts
# These only ask. The operator grants them, with --grant.
permissions: [system_call]
programs: [echo, sort]
capabilities:
  - id: PLUGIN_ID.run
    description: Runs a program on its artifacts, in a jail with no network.
    input_schema:
      job_spec: { type: object, description: "{ command, outputs, env, timeout_seconds, resources }" }
    example: { job_spec: { command: [echo, hello] } }
