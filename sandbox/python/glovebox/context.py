"""A plugin's only way to the world."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ._call import Awaited, Blocking, Call, Mode, Part, service
from ._streams import Content, download, join
from ._values import JsonObject, fields_of
from .application import CallResult, Handle, Llm
from .artifacts import Artifact, ArtifactRecord, artifact_of, list_artifacts
from .database import Database, Vectors
from .errors import GloveboxError
from .evaluation import EvaluationContext
from .files import ExecResult, Files, run_program
from .network import Redirect, Response, fetch


class Signal:
    """Says when the call is cancelled or reaches its deadline. An `async` method is also cancelled as a task."""

    def __init__(self, call: Call) -> None:
        self._call = call

    @property
    def aborted(self) -> bool:
        self._call.wire.poll()
        return self._call.abort_code is not None

    @property
    def reason(self) -> GloveboxError | None:
        return self._call.ended_error() if self.aborted else None

    def throw_if_aborted(self) -> None:
        if reason := self.reason:
            raise reason


class StartContext(Part[Mode]):
    def __init__(self, call: Call, config: JsonObject) -> None:
        self._call = call
        #: The operator's `custom` settings.
        self.config = config

    @service
    async def asset(self, name: str) -> bytes:
        """The bytes of an asset or a resource."""
        return await join(download(self._call, await self._call.ask("asset.open", {"name": name})))


class Context(StartContext[Mode]):
    """It stops working when its call ends. Most calls use none of its parts, so each is made on first use."""

    def __init__(self, call: Call, config: JsonObject, facts: JsonObject, workspace: Callable[[], Path]) -> None:
        self._call = call
        self.config = config
        self._facts = facts
        self._workspace = workspace
        self.query: str = facts.get("query", "")
        self.user_id: str = facts.get("userId", "")
        self.session_id: str = facts.get("sessionId", "")
        self.run_id: str = facts.get("runId", "")
        self.trace_id: str = facts.get("traceId", "")
        self.max_tokens: int = facts.get("maxTokens", 2048)
        self.metadata: JsonObject = facts.get("metadata", {})

    @cached_property
    def workspace(self) -> Path:
        """A folder that lasts for the call. With `file_write` it is the scope's workspace, and in a job the job's."""
        if self._call.has_ended:
            raise self._call.ended_error()
        return self._workspace()

    @cached_property
    def signal(self) -> Signal:
        return Signal(self._call)

    def progress(self, fraction: float, message: str = "") -> None:
        self._call.progress(fraction, message)

    @cached_property
    def resolved_artifacts(self) -> dict[str, Artifact[Mode]]:
        """The call's artifact inputs, by their logical names."""
        return {name: artifact_of(self._call, record) for name, record in self._facts.get("artifacts", {}).items()}

    @service
    async def read_artifact(self, artifact_id: str) -> Artifact[Mode]:
        return artifact_of(self._call, await self._call.ask("artifact.get", {"id": artifact_id}))

    @service
    async def artifact_graph(self) -> list[ArtifactRecord]:
        """The records of this scope's visible artifacts."""
        return await list_artifacts(self._call)

    @cached_property
    def evaluation(self) -> EvaluationContext[Mode] | None:
        """Only in a trusted evaluator's `execute` and `check_targets`."""
        return EvaluationContext(self._call, self._facts["evaluation"]) if "evaluation" in self._facts else None

    @cached_property
    def files(self) -> Files[Mode]:
        return Files(self._call)

    @cached_property
    def db(self) -> Database[Mode]:
        """Needs `database_access`."""
        return Database(self._call)

    @cached_property
    def vectors(self) -> Vectors[Mode]:
        """Needs `vector_store`."""
        return Vectors(self._call)

    @cached_property
    def llm(self) -> Llm[Mode]:
        """The operator's model. Needs `llm_call`."""
        return Llm(self._call)

    @service
    async def exec(
        self,
        program: str,
        args: Sequence[str] = (),
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | bytes | None = None,
        stdout_file: str | None = None,
        stderr_file: str | None = None,
        timeout_ms: int | None = None,
        memory_mb: int | None = None,
        unjailed: bool = False,
    ) -> ExecResult:
        """Needs `system_call`. It returns for any exit code. Cancelling its task kills the whole process tree."""
        places = {"cwd": cwd, "env": env, "stdout_file": stdout_file, "stderr_file": stderr_file}
        options = fields_of({**places, "timeout_ms": timeout_ms, "memory_mb": memory_mb, "unjailed": unjailed})
        return await run_program(self._call, program, args, stdin, options)

    @service
    async def fetch(
        self,
        url: str,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: Content | None = None,
        redirect: Redirect = "follow",
    ) -> Response[Mode]:
        """Needs `network_access`. It returns for any status."""
        return await fetch(self._call, url, method, headers or {}, body, redirect)

    @service
    async def api(self, name: str, args: object = None) -> Any:
        """Runs one of the application's functions for this call's user. Needs `user_data_access`."""
        return await self._call.ask("api.call", fields_of({"name": name, "args": args}))

    @service
    async def call(
        self, capability: str, inputs: Mapping[str, Any] | None = None, *, artifacts: Mapping[str, str] | None = None
    ) -> CallResult:
        """Calls a capability among the manifest's `calls`, with artifacts by their ids. Needs `plugin_call`."""
        args = fields_of({"capability": capability, "inputs": inputs or {}, "artifacts": artifacts})
        return CallResult._read((await self._call.send("plugin.call", args).answer(may_recur=True))[0])

    @property
    def memory(self) -> Handle | None:
        """Like `cache` and `router`, it is `None` unless the caller passed it."""
        return self._handle("memory")

    @property
    def cache(self) -> Handle | None:
        return self._handle("cache")

    @property
    def router(self) -> Handle | None:
        return self._handle("router")

    def _handle(self, name: str) -> Handle | None:
        names = self._facts.get("handles", {}).get(name)
        return None if names is None else Handle(self._call, name, names)


class PluginExecutionContext(Context[Awaited]):
    """The context of an `async` method, which awaits what it asks for."""


class BlockingContext(Context[Blocking]):
    """The same context as a plain method sees it: what it asks for is returned."""
