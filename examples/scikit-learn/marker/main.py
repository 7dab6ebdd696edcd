import csv
import io

from glovebox import BlockingContext, JsonObject, PluginResult, ScientificPlugin
from sklearn.metrics import accuracy_score, cohen_kappa_score


def species_by_id(text: str) -> dict[str, str]:
    rows = ([cell.strip() for cell in row] for row in csv.reader(io.StringIO(text, newline=None)))
    header, *birds = [row for row in rows if any(row)] or [[]]
    if [name.lower() for name in header] != ["id", "species"]:
        raise ValueError("The columns must be id and species.")
    species = {bird[0]: bird[1].lower() for bird in birds if len(bird) == 2 and all(bird)}
    if len(species) != len(birds):
        raise ValueError("Each row needs an id of its own, and a species.")
    return species


def read_labels(context: BlockingContext) -> tuple[dict[str, str], list[str]]:
    """All the labels, and the ids to score now: the feedback rows in an attempt, and the others at the close."""
    assert context.evaluation
    labels = species_by_id(context.evaluation.targets["labels"].text())
    return labels, context.evaluation.select(labels)


class Marker(ScientificPlugin):
    def check_targets(self, context: BlockingContext) -> None:
        labels, ids = read_labels(context)
        if len({labels[each] for each in ids}) < 2:
            raise ValueError("Kappa needs two species or more, both in the feedback rows and in those held back.")

    def execute(self, capability: str, inputs: JsonObject, context: BlockingContext) -> PluginResult:
        labels, ids = read_labels(context)
        try:
            predicted = species_by_id(context.resolved_artifacts["predictions"].text())
            # All ids, and not just those scored now, or a failure would tell which are held back.
            if predicted.keys() != labels.keys():
                raise ValueError("The ids are not those of the labels.")
        except (ValueError, csv.Error) as error:
            return PluginResult(error={"code": "BAD_PREDICTIONS", "message": str(error)})
        pair = [labels[each] for each in ids], [predicted[each] for each in ids]
        return PluginResult(metrics={"accuracy": accuracy_score(*pair), "kappa": cohen_kappa_score(*pair)})
