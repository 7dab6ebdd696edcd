# Finds a good k for the penguins' classifier. It borrows that example's plugin and data:
#   glovebox run examples/tuning/contract.yaml --allow-path examples/penguins
name: penguin-tuning
plugins: [../penguins/knn]
artifacts:
  train: { path: ../penguins/data/train.csv, kind: table }
  features: { path: ../penguins/data/features.csv, kind: table }
evaluations:
  holdout:
    evaluator: eval.classification
    targets: { labels: ../penguins/data/labels.csv }
    max_calls: 8
    best: { metric: accuracy, goal: max }
budget: { training_samples: 2500, wall_seconds: 120 }
reasoner:
  plugin: glovebox.search
  goal: Predict each penguin's species.
  capabilities: [knn.predict, eval.classification]
  max_steps: 16
  inputs:
    fixed: { target: species }
    space:
      k: { min: 1, max: 200, integer: true, log: true }
acceptance:
  - { metric: accuracy, min: 0.95 }
