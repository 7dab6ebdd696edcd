from glovebox import Action, BlockingContext, Done, PluginResult, Reasoner, ScientificPlugin, View

from plugin_types import MeasureInputs

CLOSE_ENOUGH = 0.001


class Halving(Reasoner):
    """All its state is in the memo, since a run can resume in a new process."""

    def next(self, view: View, context: BlockingContext) -> Action | Done:
        low, high = view.memo or (view.inputs["low"], view.inputs["high"])
        if view.memo:
            last = view.steps[-1]
            if last.error:
                raise RuntimeError(f"{last.id} measured nothing: {last.error.message}")
            if abs(last.metrics["miss"]) < CLOSE_ENOUGH:
                return Done()
            middle = (low + high) / 2
            low, high = (low, middle) if last.metrics["miss"] > 0 else (middle, high)
        return Action("PLUGIN_ID.measure", inputs={"x": (low + high) / 2}, memo=(low, high))


class Search(ScientificPlugin):
    def create_reasoner(self) -> Reasoner:
        return Halving()

    def execute(self, capability: str, inputs: MeasureInputs, context: BlockingContext) -> PluginResult:
        return PluginResult(metrics={"miss": inputs["x"] ** 2 - 2})
