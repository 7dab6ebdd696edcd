# yaml-language-server: $schema=node_modules/glovebox/dist/schemas/contract.json
# glovebox run contract.yaml --trust PLUGIN_ID
name: PLUGIN_ID-example
plugins: [.]
artifacts:
  answers: data/answers.txt
evaluations:
  quiz:
    evaluator: PLUGIN_ID.score
    targets: { truth: data/truth.txt }
steps:
  - id: score
    capability: PLUGIN_ID.score
    inputs: { evaluation_id: quiz }
    artifacts: { answers: answers }
acceptance:
  - { metric: accuracy, min: 0.75 }
