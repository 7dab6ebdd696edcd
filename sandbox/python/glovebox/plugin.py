"""The classes that a plugin inherits from. Each of their methods may be plain or `async`."""

from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar

from ._values import JsonObject, Record
from .reasoner import Reasoner
from .results import PluginResult

T = TypeVar("T")
MaybeAwaitable: TypeAlias = T | Awaitable[T]


class CapabilityManifest(Record):
    id: str
    description: str
    input_schema: list[JsonObject]
    input_guidance: str
    example: JsonObject | None
    artifact_inputs: dict[str, JsonObject]
    artifact_outputs: list[str]
    metrics: list[str]


class PluginManifest(Record):
    """`plugin.yaml`, with its defaults filled in. It has every field of the file, beside these."""

    _nested = {"capabilities": CapabilityManifest, "limits": Record}

    id: str
    name: str
    version: str
    sdk_version: int
    description: str
    type: str
    entrypoint: str
    dependencies: list[str]
    access_role: str
    trusted_metrics: bool
    capabilities: list[CapabilityManifest]


class ScientificPlugin:
    """One instance serves one scope.

    Annotate `context` as `PluginExecutionContext` in an `async` method, and as `BlockingContext` in a plain one.
    """

    @property
    def manifest(self) -> PluginManifest:
        """Glovebox replaces this with what the file says, also where a plugin defines it."""
        raise AttributeError("The manifest is bound when Glovebox loads the plugin, so a direct test has none.")

    def execute(self, capability: str, inputs: Any, context: Any) -> MaybeAwaitable[PluginResult]:
        return PluginResult(error=f"{type(self).__name__} has no execute().")

    def start(self) -> MaybeAwaitable[None]:
        """Runs once, before the first call. Give it an optional parameter to get a `StartContext`."""
        return None

    def stop(self) -> MaybeAwaitable[None]:
        """Runs when the instance is shut down, also after a failed `start()`."""
        return None

    def estimate_cost(self, capability: str, inputs: Any) -> MaybeAwaitable[Mapping[str, int | float]]:
        """What a call would use, by budget name. It must not do the work itself."""
        return {}

    def check_targets(self, context: Any) -> MaybeAwaitable[None]:
        """For an evaluator. It runs when an evaluation is created, and what it raises goes to the operator."""
        return None

    def create_reasoner(self) -> MaybeAwaitable[Reasoner | None]:
        """For a plugin of type `reasoner`. It is called anew for each decision."""
        return None


class JobResources(Record):
    cpus: int
    memory_mb: int | None


class Launch(Record):
    """How to run a job on any machine that shares the kernel's files."""

    #: A bash script. It runs the job at most once, in a jail and within its time, and records how it ended.
    script: str
    #: It has begun already, so the job must not be submitted again even if the scheduler has forgotten it.
    has_started: bool
    #: The kernel's variables that say which cluster to use, for the scheduler's commands.
    env: dict[str, str]


class JobSpec(Record):
    """A `job_spec` that the kernel has checked. Its inputs are already in the job's own workspace."""

    _nested = {"resources": JobResources, "launch": Launch}

    command: list[str]
    #: Workspace paths. When the job has ended, the kernel stores these, `stdout.txt` and `stderr.txt`.
    outputs: list[str]
    env: dict[str, str]
    #: The workspace paths of the staged artifacts.
    inputs: list[str]
    #: Always set for `execute_job`.
    timeout_seconds: float | None
    resources: JobResources
    #: Only for the `submit` of an `unjailed` executor.
    launch: Launch | None


@dataclass
class JobResult:
    """How a job ended. What `context.exec` gives does as well."""

    #: Leave it out where the `launch` script has recorded it.
    exit_code: int | None = None
    #: Where these are empty, the workspace's `stdout.txt` and `stderr.txt` count.
    stdout: str = ""
    stderr: str = ""
    #: The scheduler ended it, for passing this limit.
    exceeded: Literal["time", "memory"] | None = None
    #: `{"code": …, "message": …}`: it failed for a reason other than its exit code.
    error: Mapping[str, str] | None = None
    observations: Mapping[str, Any] = field(default_factory=dict)


class ExecutorPlugin(ScientificPlugin):
    """Give it `execute_job`, or for a job that outlasts a call, `submit`, `poll`, `cancel` and `collect_outputs`.

    The kernel takes a `job_spec` through these. Each is a call of its own, perhaps in a new process.
    """

    def execute(self, capability: str, inputs: Any, context: Any) -> MaybeAwaitable[PluginResult]:
        return PluginResult(error='This plugin is an executor. Add "type: executor" to its manifest.')

    def execute_job(self, job: JobSpec, context: Any) -> MaybeAwaitable[JobResult]:
        raise NotImplementedError

    def submit(self, job: JobSpec, key: str, context: Any) -> Any:
        """A second call with the same `key` must find the same job. The kernel stores the handle that it returns."""
        raise NotImplementedError

    def poll(self, handle: Any, context: Any) -> MaybeAwaitable[Literal["pending", "running", "done"]]:
        raise NotImplementedError

    def cancel(self, handle: Any, context: Any) -> MaybeAwaitable[None]:
        raise NotImplementedError

    def collect_outputs(self, handle: Any, context: Any) -> MaybeAwaitable[JobResult]:
        """Brings the job's files into the workspace, if they are not there."""
        raise NotImplementedError

    def collect_usage(self, handle: Any, context: Any) -> MaybeAwaitable[Mapping[str, int | float]]:
        """Amounts by name, as in `resource_usage`."""
        return {}

    def cleanup(self, handle: Any, context: Any) -> MaybeAwaitable[None]:
        """Runs last, however the job ended. The kernel then erases the workspace."""
        return None
