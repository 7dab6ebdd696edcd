"""The parts of the context that reach the application, its model and other plugins."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from ._call import Call, Mode, Part, awaited_or_blocking, service
from ._values import JsonObject, Record, fields_of, snake_case
from .artifacts import ArtifactRecord


class LlmUsage(Record):
    input_tokens: int
    output_tokens: int
    total_tokens: int


class LlmAnswer(Record):
    _nested = {"usage": LlmUsage}

    text: str
    usage: LlmUsage
    #: `length`: the text was cut at `max_tokens`. `refusal`: the model or its provider declined.
    finish_reason: Literal["stop", "length", "refusal"]


class Llm(Part[Mode]):
    @service
    async def complete(
        self,
        messages: Sequence[Mapping[str, str]] | Mapping[str, Any],
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        stop: Sequence[str] | None = None,
    ) -> LlmAnswer:
        """Each message has a `role` and a `content`. One dict with all of the arguments does as well."""
        given = messages if isinstance(messages, Mapping) else {"messages": messages}
        args = fields_of({"max_tokens": max_tokens, "temperature": temperature, "stop": stop, **given})
        return LlmAnswer._read(await self._call.ask("llm.complete", args))


class CallResult(Record):
    """What another plugin's call gave."""

    _nested = {"artifacts": ArtifactRecord, "error": Record}

    success: bool
    metrics: dict[str, float]
    observations: JsonObject
    artifacts: list[ArtifactRecord]
    resource_usage: dict[str, float]
    duration_ms: float
    #: It has a `code`, a `message` and perhaps a `plugin_code`.
    error: Record | None


class Handle:
    """Stands in for an object that the caller passed. Its functions take and give data only."""

    def __init__(self, call: Call, handle: str, names: list[str]) -> None:
        async def invoke(name: str, *args: object) -> Any:
            return await call.ask("handle.call", {"handle": handle, "name": name, "args": args})

        for spell in (snake_case, str):
            vars(self).update({spell(name): partial(awaited_or_blocking, invoke, name) for name in names})

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise AttributeError(f"The caller passed no function {name!r}. It passed: {', '.join(vars(self))}")
