id: glovebox.eval
name: Built-in evaluators
version: 1.1.0
sdk_version: 1
author: Glovebox
license: MIT
description: Scores predictions against hidden labels, and code against hidden tests.
type: evaluator
access_role: trusted_evaluator
trusted_metrics: true
entrypoint: index.ts
limits: { timeout_ms: 300000, memory_mb: 2048 }
capabilities:
  - id: eval.classification
    description: Accuracy, balanced accuracy and macro F1 of predicted classes.
    holdout: true
    input_schema: &classes
      - name: classes
        type: string
        enum: [exact]
        required: false
        description: With "exact", classes are compared as text, so that 250.1 is not 250.10, and a is not A.
    artifact_inputs: &inputs
      predictions:
        description: A CSV file with an id column and one other, which holds the predictions.
    metrics: [accuracy, balanced_accuracy, macro_f1]
    failure_codes:
      ID_MISMATCH: &id_mismatch >-
        The predictions have a missing, extra or repeated id. Give exactly one row for each id that you were asked to
        predict, spelled as it was given, in any order.
      NOT_UTF8: &not_utf8 The predictions are not UTF-8 text. Save them as "CSV UTF-8".
      BAD_HEADER: >-
        The predictions need a header with a column named id and one other named column, such as "id,prediction".
        Separate columns with commas, semicolons, tabs or pipes. Give one class a row: only eval.probability takes a
        column for each class.
      BAD_ROW: &bad_row >-
        A row of the predictions has a stray quote or the wrong number of cells, or there are tables in several Markdown
        fences. Put double quotes around a value that holds the separator or a quote, and double each quote inside it.
      MISSING_VALUE: &missing_value A prediction is empty or NaN. Give a value in every row.
      AMBIGUOUS_NUMBER: &ambiguous_number >-
        A prediction such as 1,234 could hold a decimal mark or a thousands separator. Save the file with commas
        between columns, decimal points and no thousands separators.
      NOT_CLASSES: >-
        The predictions look like probabilities, and this evaluation scores classes. Give each row's likeliest class.
        Probabilities need an evaluation that uses eval.probability.
      TOO_LARGE: &too_large >-
        The predictions have more than 128 MiB or 2,000,000 rows. Give one row for each id, with only the id and the
        prediction.
  - id: eval.regression
    description: Root mean squared error, mean absolute error and R² of predicted numbers.
    holdout: true
    artifact_inputs: *inputs
    metrics: [rmse, mae, r2]
    lower_is_better: [rmse, mae]
    failure_codes:
      ID_MISMATCH: *id_mismatch
      NOT_UTF8: *not_utf8
      BAD_HEADER: >-
        The predictions need a header with a column named id and one other named column, such as "id,prediction".
        Separate columns with commas, semicolons, tabs or pipes.
      BAD_ROW: *bad_row
      MISSING_VALUE: *missing_value
      BAD_NUMBER: >-
        A prediction is not a number, or lies beyond 1e100 either side of zero. Write numbers like -1234.5 or 1.2e-3,
        with no units.
      AMBIGUOUS_NUMBER: *ambiguous_number
      TOO_LARGE: *too_large
  - id: eval.probability
    description: ROC AUC, log loss and Brier score of predicted probabilities.
    holdout: true
    input_schema: *classes
    artifact_inputs:
      predictions:
        description: A CSV file with an id column, and the positive class's probability or a column for each class.
    metrics: [roc_auc, log_loss, brier]
    lower_is_better: [log_loss, brier]
    failure_codes:
      ID_MISMATCH: *id_mismatch
      NOT_UTF8: *not_utf8
      BAD_HEADER: >-
        The predictions need a header such as "id,probability", or with id and each class once, such as
        "id,cat,dog,fox". Do not name a single column 0, or put the predicted class beside it. Separate columns with
        commas, semicolons, tabs or pipes.
      BAD_ROW: *bad_row
      MISSING_VALUE: *missing_value
      NOT_PROBABILITY: >-
        A prediction is not a number from 0 to 1. Write probabilities like 0.25, not classes, percentages or logits, and
        remove other columns of numbers.
      BAD_SUM: >-
        The probabilities in a row do not sum to 1. Give each class a column, divide each row by its sum, and remove
        other columns of numbers.
      MISSING_CLASS: >-
        A class has no column of probabilities. Give each class a column, named as the class is, such as
        "id,cat,dog,fox". One column is enough only for two classes, and its name must leave no doubt which it is of,
        such as "id,fraud", unless the classes are numbers or truth values.
      TOO_LARGE: *too_large
  - id: eval.code
    description: The share of samples of code that pass their task's hidden tests.
    holdout: true
    input_schema:
      - name: timeout_ms
        type: integer
        required: false
        description: The time that one sample may use. The default is 10,000.
    artifact_inputs:
      samples:
        description: JSON Lines, each with a task_id and a completion or a solution.
    metrics: [pass_at_1]
    failure_codes:
      BAD_SAMPLES: >-
        The samples are not JSON Lines in UTF-8. Give one object a line, with a task_id and either a completion or a
        solution of at most 1 MiB.
      UNKNOWN_TASK: A sample has a task_id that is not among the tasks. Spell each as it was given.
