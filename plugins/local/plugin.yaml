id: glovebox.local
name: Local executor
version: 1.0.0
sdk_version: 1
author: Glovebox
license: MIT
description: Runs a program in a jail on this machine.
type: executor
entrypoint: index.ts
permissions: [system_call, file_read]
programs: ["*"]
# More than any ceiling, so that a job may have all that the operator allows.
limits: { timeout_ms: 2147483647, memory_mb: 16777216 }
capabilities:
  - id: executor.local
    description: Runs a program on its artifacts, with no network, and returns what it prints and writes.
    input_schema:
      - name: job_spec
        type: object
        description: "{ command: [program, …args], outputs, env, timeout_seconds, resources: { cpus, memory_mb } }"
    example: { job_spec: { command: [python3, train.py], outputs: [predictions.csv] } }
