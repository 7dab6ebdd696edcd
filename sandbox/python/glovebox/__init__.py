"""The SDK for Glovebox plugins in Python. The sandbox provides it, so it is never installed."""

from ._streams import Stream
from ._values import JsonObject
from .artifacts import Artifact, ArtifactRecord
from .candidate import Candidate, CandidateError
from .context import BlockingContext, PluginExecutionContext, StartContext
from .errors import ExecError, FetchError, GloveboxError
from .evaluation import EvaluationContext
from .plugin import ExecutorPlugin, JobResult, JobSpec, PluginManifest, ScientificPlugin
from .reasoner import Action, Done, Reasoner, View
from .results import ArtifactType, ArtifactVisibility, PluginArtifact, PluginResult

__all__ = [
    "Action",
    "Artifact",
    "ArtifactRecord",
    "ArtifactType",
    "ArtifactVisibility",
    "BlockingContext",
    "Candidate",
    "CandidateError",
    "Done",
    "EvaluationContext",
    "ExecError",
    "ExecutorPlugin",
    "FetchError",
    "GloveboxError",
    "JobResult",
    "JobSpec",
    "JsonObject",
    "PluginArtifact",
    "PluginExecutionContext",
    "PluginManifest",
    "PluginResult",
    "Reasoner",
    "ScientificPlugin",
    "StartContext",
    "Stream",
    "View",
]
