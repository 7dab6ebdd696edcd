# Scores a Python script that nobody has read. It borrows the penguins' data:
#   glovebox run examples/python/contract.yaml --allow-path examples/penguins --grant glovebox.local=system_call
name: penguins-in-python
artifacts:
  script: { path: classify.py, type: other }
  train: { path: ../penguins/data/train.csv, kind: table }
  features: { path: ../penguins/data/features.csv, kind: table }
evaluations:
  holdout:
    evaluator: eval.classification
    targets: { labels: ../penguins/data/labels.csv }
steps:
  - id: predict
    capability: executor.local # Or executor.slurm, with nothing else changed.
    inputs:
      job_spec:
        command: [python3, classify.py]
        outputs: [predictions.csv]
        timeout_seconds: 60
        resources: { memory_mb: 256 }
    artifacts: { classify.py: script, train.csv: train, features.csv: features }
  - id: score
    capability: eval.classification
    inputs: { evaluation_id: holdout }
    artifacts: { predictions: predict/predictions.csv }
acceptance:
  - { metric: accuracy, min: 0.9 }
