id: example.knn
version: 1.0.0
sdk_version: 1
author: Glovebox
license: MIT
description: A k-nearest-neighbours classifier for CSV tables.
entrypoint: index.ts
capabilities:
  - id: knn.predict
    description: Gives each row of features the commonest class among its k nearest training rows.
    input_schema:
      - { name: target, type: string, description: The column of train to predict }
      - { name: k, type: integer, description: How many neighbours vote, required: false, default: 5 }
    artifact_inputs:
      train: { kind: table, description: A CSV file with the feature columns and the target }
      features: { kind: table, description: A CSV file with an id column and the feature columns }
    artifact_outputs: [predictions]
