"""What a plugin returns. The kernel checks each rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, SupportsFloat

from ._streams import Content


class ArtifactType(str, Enum):
    """How an artifact is stored. What it means in its field is its `kind`."""

    DATASET = "dataset"
    TRAINED_MODEL = "trained_model"
    PREDICTOR_OUTPUT = "predictor_output"
    ANALYSIS_RESULT = "analysis_result"
    SCIENTIFIC_REPORT = "scientific_report"
    LOG = "log"
    OTHER = "other"


class ArtifactVisibility(str, Enum):
    RESEARCH = "research"
    #: Only for the hidden answers that a trusted generator makes.
    EVALUATOR_PRIVATE = "evaluator_private"


@dataclass
class PluginArtifact:
    #: A plain file name, unique in the result.
    name: str
    artifact_type: ArtifactType = ArtifactType.OTHER
    #: A `Path` stands for the bytes of that file.
    content: Content | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    #: Names of earlier artifacts in the same result.
    parent_names: Sequence[str] = ()
    visibility: ArtifactVisibility = ArtifactVisibility.RESEARCH
    #: One of the capability's `artifact_outputs`.
    kind: str | None = None
    media_type: str | None = None

    @classmethod
    def text(
        cls,
        name: str,
        artifact_type: ArtifactType,
        content: str,
        metadata: Mapping[str, Any] | None = None,
        parent_names: Sequence[str] = (),
        visibility: ArtifactVisibility = ArtifactVisibility.RESEARCH,
        kind: str | None = None,
        media_type: str | None = None,
    ) -> "PluginArtifact":
        """An artifact whose content is this text, as UTF-8."""
        data = content.encode("utf-8", "replace")
        return cls(name, artifact_type, data, metadata or {}, parent_names, visibility, kind, media_type)


@dataclass
class PluginResult:
    #: Defaults to "there is no `error`".
    success: bool | None = None
    metrics: Mapping[str, SupportsFloat] = field(default_factory=dict)
    #: A dict or a dataclass.
    observations: Any = field(default_factory=dict)
    artifacts: Sequence[PluginArtifact] = ()
    resource_usage: Mapping[str, SupportsFloat] = field(default_factory=dict)
    #: Some text, or `{"code": …, "message": …}`.
    error: str | Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if self.success is None:
            self.success = self.error is None

    def _stated(self) -> dict[str, Any]:
        """Under the kernel's names, without what is empty."""
        stated: dict[str, Any] = {"success": self.success} if self.success is not None else {}
        for name, value in (
            ("metrics", self.metrics),
            ("observations", self.observations),
            ("artifacts", self.artifacts),
            ("resourceUsage", self.resource_usage),
            ("error", self.error),
        ):
            # An array has no truth value.
            if value is not None and (type(value) not in (dict, tuple) or value):
                stated[name] = value
        return stated
