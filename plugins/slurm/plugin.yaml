id: glovebox.slurm
name: Slurm executor
version: 1.0.0
sdk_version: 1
author: Glovebox
license: MIT
description: Runs a program in a jail on a Slurm cluster.
type: executor
entrypoint: index.ts
permissions: [system_call, file_read]
programs: [sbatch, squeue, scancel]
# For one of Slurm's commands, which wait long for a busy controller. A job's own time is not limited by it.
limits: { timeout_ms: 180000 }
capabilities:
  - id: executor.slurm
    description: Submits a program and its artifacts to Slurm, waits, and returns what it prints and writes.
    input_schema:
      - name: job_spec
        type: object
        description: "{ command: [program, …args], outputs, env, timeout_seconds, resources: { cpus, memory_mb } }"
    example: { job_spec: { command: [python3, train.py], outputs: [predictions.csv], resources: { cpus: 4 } } }
