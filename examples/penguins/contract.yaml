name: penguin-species
plugins: [./knn]
artifacts:
  train: { path: data/train.csv, kind: table }
  features: { path: data/features.csv, kind: table }
evaluations:
  holdout:
    evaluator: eval.classification
    targets: { labels: data/labels.csv } # Always private: only the evaluator reads it.
    max_calls: 5
steps:
  - id: predict
    capability: knn.predict
    inputs: { target: species, k: 5 }
    artifacts: { train: train, features: features }
  - id: score
    capability: eval.classification
    inputs: { evaluation_id: holdout }
    artifacts: { predictions: predict/predictions.csv }
acceptance:
  - { metric: accuracy, min: 0.9 }
