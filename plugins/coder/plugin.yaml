id: glovebox.coder
name: Candidate writer
version: 1.0.0
sdk_version: 1
author: Glovebox
license: MIT
description: Has the operator's model write a program, shows it the logs and the score, and asks again.
type: reasoner
entrypoint: index.ts
permissions: [llm_call]
limits: { timeout_ms: 600000 }
