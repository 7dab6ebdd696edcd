# yaml-language-server: $schema=node_modules/glovebox/dist/schemas/manifest.json
id: "PLUGIN_ID"
version: 0.1.0
sdk_version: 1
author: Your name
description: Scores answers against hidden ones.
type: evaluator
# These only ask for trust. The operator gives it, with --trust.
access_role: trusted_evaluator
trusted_metrics: true
entrypoint: index.ts
capabilities:
  - id: PLUGIN_ID.score
    description: The share of answers that are right.
    artifact_inputs:
      answers: { description: A text file with one answer on each line }
    # It scores only the rows that ctx.evaluation.select gives, so some can be held back for the close.
    holdout: true
    # Only these metrics, and these codes with their fixed texts, leave an evaluation.
    metrics: [accuracy]
    failure_codes:
      WRONG_LENGTH: Give one line for each question.
