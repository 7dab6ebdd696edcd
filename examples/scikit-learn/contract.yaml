# A scikit-learn model, scored by an evaluator in Python. It borrows the penguins' data:
#   glovebox run examples/scikit-learn/contract.yaml --allow-path examples/penguins --trust example.marker
# Add --python PATH if the python3 on your PATH has no scikit-learn or pandas.
name: penguins-with-scikit-learn
plugins: [./forest, ./marker]
artifacts:
  train: { path: ../penguins/data/train.csv, kind: table }
  features: { path: ../penguins/data/features.csv, kind: table }
evaluations:
  species:
    evaluator: marker.score
    targets: { labels: ../penguins/data/labels.csv }
    holdout: 0.5 # The step is scored on half of the birds. Acceptance uses the other half.
steps:
  - id: predict
    capability: forest.predict
    inputs: { target: species }
    artifacts: { train: train, features: features }
  - id: score
    capability: marker.score
    inputs: { evaluation_id: species }
    artifacts: { predictions: predict/predictions.csv }
acceptance:
  - { metric: accuracy, min: 0.9 }
