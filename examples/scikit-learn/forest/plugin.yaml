id: example.forest
version: 1.0.0
sdk_version: 1
author: Glovebox
description: A random forest for CSV tables.
entrypoint: main.py
dependencies: ["pypi:pandas", "pypi:scikit-learn>=1.1"]
capabilities:
  - id: forest.predict
    description: Learns one column of train, and predicts it for each row of features.
    input_schema:
      target: { type: string, description: The column of train to predict }
    artifact_inputs:
      train: { kind: table, description: A CSV file with the feature columns and the target }
      features: { kind: table, description: A CSV file with an id column and the feature columns }
    artifact_outputs: [predictions]
