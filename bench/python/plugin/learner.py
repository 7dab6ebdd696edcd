from glovebox import PluginResult, ScientificPlugin
from sklearn.linear_model import LogisticRegression


class Learner(ScientificPlugin):
    async def execute(self, capability, inputs, context):
        return PluginResult(success=True, observations={"name": LogisticRegression.__name__})
