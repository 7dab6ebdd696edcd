from glovebox import BlockingContext, PluginResult, ScientificPlugin

from plugin_types import ScoreInputs


def lines_of(text: str) -> list[str]:
    return [line.strip().lower() for line in text.rstrip().splitlines()]


def read_truth(context: BlockingContext) -> tuple[list[str], list[int]]:
    """The hidden answers, and the lines to score now: the feedback lines in an attempt, the others at the close."""
    evaluation = context.evaluation
    if not evaluation or "truth" not in evaluation.targets:
        raise ValueError('Give the evaluation a target named "truth".')
    truth = lines_of(evaluation.targets["truth"].text())
    return truth, evaluation.select(range(len(truth)))


class Scorer(ScientificPlugin):
    # It runs when an evaluation is created, so a fault in the answers costs nobody an attempt.
    def check_targets(self, context: BlockingContext) -> None:
        truth, _ = read_truth(context)
        if "" in truth:
            raise ValueError(f"Line {truth.index('') + 1} is empty. Give one answer on each line.")

    def execute(self, capability: str, inputs: ScoreInputs, context: BlockingContext) -> PluginResult:
        truth, rows = read_truth(context)
        answers = lines_of(context.resolved_artifacts["answers"].text())
        # The caller sees the code, so it must not depend on the hidden answers. Only the operator sees the message.
        if len(answers) != len(truth):
            message = f"{len(answers)} lines, for {len(truth)} questions."
            return PluginResult(error={"code": "WRONG_LENGTH", "message": message})
        return PluginResult(metrics={"accuracy": sum(truth[row] == answers[row] for row in rows) / len(rows)})
