# The evaluation of contract.yaml, and a plugin that tries to get at its labels.
name: penguin-snoop
plugins: [./snoop]
artifacts:
  features: { path: data/features.csv, kind: table }
evaluations:
  holdout:
    evaluator: eval.classification
    targets: { labels: data/labels.csv }
    max_calls: 5
steps:
  - id: snoop
    capability: snoop.try
    inputs: { path: examples/penguins/data/labels.csv }
    artifacts: { features: features }
