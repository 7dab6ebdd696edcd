import work
from glovebox import PluginResult, ScientificPlugin


class Bench(ScientificPlugin):
    async def execute(self, capability, inputs, context):
        return PluginResult(success=True, observations=getattr(work, capability)(inputs))
