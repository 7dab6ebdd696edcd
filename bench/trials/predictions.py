"""Scores predicted classes as one would with no Glovebox: predictions.py LABELS PREDICTIONS IS_SCORED."""

import json
import sys

import numpy
import pandas
from sklearn import metrics

labels, predictions, is_scored = sys.argv[1:]
table = pandas.read_csv(labels).merge(pandas.read_csv(predictions), on="id", how="left", validate="one_to_one")
table = table[numpy.fromfile(is_scored, dtype=bool)]
truth, predicted = table["label"], table["prediction"]
scores = {
    "accuracy": metrics.accuracy_score(truth, predicted),
    "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
    "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
}
print(json.dumps(scores))
