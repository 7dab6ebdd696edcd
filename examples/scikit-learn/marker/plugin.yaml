id: example.marker
version: 1.0.0
sdk_version: 1
author: Glovebox
description: Scores predicted species with scikit-learn's metrics.
type: evaluator
access_role: trusted_evaluator
trusted_metrics: true
entrypoint: main.py
dependencies: ["pypi:scikit-learn"]
capabilities:
  - id: marker.score
    description: Accuracy and Cohen's kappa, against the target labels.
    artifact_inputs:
      predictions: { description: A CSV file with the columns id and species }
    holdout: true
    metrics: [accuracy, kappa]
    failure_codes:
      BAD_PREDICTIONS: Give the columns id and species, with one row for each id of the features.
