id: glovebox.eval
name: Built-in evaluators
version: 1.0.0
sdk_version: 1
author: Glovebox
license: MIT
description: Scores a CSV file of predictions against hidden labels.
type: evaluator
access_role: trusted_evaluator
trusted_metrics: true
entrypoint: index.ts
limits: { timeout_ms: 300000, memory_mb: 2048 }
capabilities:
  - id: eval.classification
    description: Accuracy, balanced accuracy and macro F1 of predicted classes.
    artifact_inputs: &inputs
      predictions:
        description: A CSV file with an id column and one other, which holds the predictions.
    metrics: [accuracy, balanced_accuracy, macro_f1]
    failure_codes: &failures
      ID_MISMATCH: >-
        The predictions have a missing, extra or repeated id. Give exactly one row for each id that you were asked to
        predict, spelled as it was given, in any order.
      NOT_UTF8: The predictions are not UTF-8 text. Save them as "CSV UTF-8".
      BAD_HEADER: >-
        The predictions need a header with a column named id and exactly one other named column, such as
        "id,prediction". Separate columns with commas, semicolons, tabs or pipes.
      BAD_ROW: >-
        A row of the predictions has a stray quote or more cells than the header. Put double quotes around a value that
        holds the separator or a quote, and double each quote inside it.
      MISSING_VALUE: A prediction is empty or NaN. Give a value in every row.
      BAD_NUMBER: >-
        A prediction is not a number, or lies beyond 1e100 either side of zero. Write numbers like -1234.5 or 1.2e-3,
        with no units.
      AMBIGUOUS_NUMBER: >-
        A prediction such as 1,234 could hold a decimal mark or a thousands separator. Save the file with commas
        between columns, decimal points and no thousands separators.
      TOO_LARGE: >-
        The predictions have more than 128 MiB or 2,000,000 rows. Give one row for each id, with only the id and the
        prediction.
  - id: eval.regression
    description: Root mean squared error, mean absolute error and R² of predicted numbers.
    artifact_inputs: *inputs
    metrics: [rmse, mae, r2]
    failure_codes: *failures
