import io

import pandas as pd
from glovebox import ArtifactType, BlockingContext, JsonObject, PluginArtifact, PluginResult, ScientificPlugin
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline


def read_table(text: str, target: str) -> pd.DataFrame:
    """Ids and classes stay text, so that `007` comes back as it went in."""
    table = pd.read_csv(io.StringIO(text), dtype={"id": str, target: str}, skipinitialspace=True)
    return table.rename(columns=str.strip).dropna(how="all")


class Forest(ScientificPlugin):
    def execute(self, capability: str, inputs: JsonObject, context: BlockingContext) -> PluginResult:
        target = inputs["target"]
        train, features = (
            read_table(context.resolved_artifacts[name].text(), target) for name in ("train", "features")
        )
        if target not in train or "id" not in features:
            return PluginResult(error=f'train needs the column "{target}", and features the column "id".')
        train = train.dropna(subset=[target])
        measures = list(train.select_dtypes("number"))
        print(f"Learning from {len(train)} rows of {', '.join(measures)}")

        model = make_pipeline(SimpleImputer(), RandomForestClassifier(random_state=0))
        model.fit(train[measures], train[target])
        predictions = features[["id"]].assign(**{target: model.predict(features[measures])}).to_csv(index=False)

        return PluginResult(
            observations={"importances": dict(zip(measures, model[-1].feature_importances_, strict=True))},
            artifacts=(
                PluginArtifact.text("predictions.csv", ArtifactType.PREDICTOR_OUTPUT, predictions, kind="predictions"),
            ),
            resource_usage={"training_samples": len(train)},
        )
