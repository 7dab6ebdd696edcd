"""What a reasoner sees of its run, and what it answers."""

from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from typing import Any

from ._values import JsonObject, Record
from .artifacts import ArtifactRecord


class ViewCapability(Record):
    id: str
    description: str
    input_schema: list[JsonObject]
    input_guidance: str
    artifact_inputs: dict[str, JsonObject]
    artifact_outputs: list[str]
    metrics: list[str]


class ViewEvaluation(Record):
    id: str
    #: The capability to call, with `inputs={"evaluation_id": id}`.
    evaluator: str
    calls_left: int
    best: JsonObject | None


class ViewArtifact(ArtifactRecord):
    #: Its name in a contract: a key of `artifacts`, or `step/file`.
    key: str


class ViewStep(Record):
    _nested = {"artifacts": ArtifactRecord, "error": Record}

    id: str
    capability: str
    inputs: JsonObject
    success: bool
    metrics: dict[str, float]
    #: Whether an evaluator gave the metrics.
    trusted: bool
    observations: JsonObject
    artifacts: list[ArtifactRecord]
    #: The last of what it logged.
    logs: str
    error: Record | None


class View(Record):
    """All that a reasoner knows of its run. Nothing private is in it."""

    _nested = {
        "capabilities": ViewCapability,
        "evaluations": ViewEvaluation,
        "steps": ViewStep,
        "artifacts": ViewArtifact,
    }

    goal: str
    #: The contract's `reasoner.inputs`.
    inputs: JsonObject
    capabilities: list[ViewCapability]
    evaluations: list[ViewEvaluation]
    #: Oldest first. In a very long run the oldest are left out.
    steps: list[ViewStep]
    artifacts: list[ViewArtifact]
    #: For each name that the contract limits.
    budget_left: dict[str, float]
    steps_left: int
    #: Whether an action may carry new code.
    candidates: bool
    #: The last one that an action carried, or `None`.
    memo: Any


@dataclass
class Action:
    capability: str
    inputs: Mapping[str, Any] | None = None
    #: Logical name → an artifact's id.
    artifacts: Mapping[str, str] | None = None
    memo: Any = None
    #: `{"files": {path: text}}`: new code, loaded for this step alone with no authority.
    plugin: Mapping[str, Mapping[str, str]] | None = None


@dataclass
class Done:
    done: bool = True


class Reasoner:
    """It keeps no state but the memo, so that a run can resume in a new process."""

    def next(self, view: View, context: Any) -> Action | Done | Awaitable[Action | Done]:
        raise NotImplementedError(f"{type(self).__name__} has no next().")
