import json
import re
from collections import Counter

from glovebox import ArtifactType, BlockingContext, PluginArtifact, PluginResult, ScientificPlugin

from plugin_types import CountInputs


class Words(ScientificPlugin):
    def execute(self, capability: str, inputs: CountInputs, context: BlockingContext) -> PluginResult:
        if inputs["top"] < 0:
            return PluginResult(error={"code": "BAD_TOP", "message": "top must be 0 or more."})

        words = re.findall(r"\w+", inputs["text"].lower())
        ranked = Counter(words).most_common()
        counts = PluginArtifact.text("counts.json", ArtifactType.DATASET, json.dumps(ranked), kind="word_counts")

        return PluginResult(
            metrics={"words": len(words)},
            observations={"commonest": [word for word, _ in ranked[: inputs["top"]]]},
            artifacts=(counts,),
        )
