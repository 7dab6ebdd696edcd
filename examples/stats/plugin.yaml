id: acme.stats
version: 1.0.0
sdk_version: 1
author: Acme
description: Summarises numbers.
entrypoint: index.ts
capabilities:
  - id: stats.mean
    description: The mean of a list of numbers.
    input_schema:
      values: { type: array, items: number, description: The numbers }
    example: { values: [1, 2, 6] }
    metrics: [mean]
