"""All that the kernel can ask of a plugin.

Each operation is a generator that yields what a plugin's method returned, and is sent its value. So a plain method
runs with no event loop around it, and only what an `async` one returns goes to the loop.
"""

import dataclasses
from collections.abc import AsyncIterable, Callable, Generator, Iterable, Mapping
from typing import Any

from ._call import Call, block_on
from ._streams import CONTENT_IS, chunks_of, is_content
from ._values import JsonObject, encode, fields_of, limit_exceeded, snake_case
from .context import Context
from .errors import GloveboxError
from .plugin import ExecutorPlugin, JobSpec, ScientificPlugin
from .reasoner import View
from .results import PluginResult

Steps = Generator[Any, Any, bytes]

_SUBMITTING = ("submit", "poll", "cancel", "collect_outputs")


class Fault(Exception):
    """Ends a call with a code other than `PLUGIN_THREW`. With a cause, that is described after the message."""

    def __init__(self, code: str, message: str) -> None:
        self.code = code
        self.message = message


def _fields(value: Any) -> Any:
    """One of the SDK's dataclasses or a dict like it, under the kernel's names. The kernel refuses anything else."""
    if isinstance(value, Mapping):
        return fields_of(value)
    return fields_of(vars(value)) if dataclasses.is_dataclass(value) and hasattr(value, "__dict__") else value


def _encode(value: object, call: Call) -> bytes:
    try:
        return encode(value, "result", call.limits, "INVALID_RESULT")
    except GloveboxError as error:
        raise Fault(error.code, error.message) from None


def _execute(plugin: ScientificPlugin, capability: str, inputs: JsonObject, context: Context[Any]) -> Steps:
    returned = yield plugin.execute(capability, inputs, context)
    call = context._call
    if isinstance(returned, PluginResult):
        result = returned._stated()
    elif isinstance(returned, dict):
        result = fields_of(returned)
    else:
        what = "None" if returned is None else type(returned).__name__
        raise Fault("INVALID_RESULT", f"execute() must return a PluginResult, not {what}.")
    if isinstance(error := result.get("error"), Exception):
        result["error"] = str(error) or type(error).__name__
    if (given := result.get("artifacts")) is None:
        return _encode(result, call)

    if not isinstance(given, Iterable) or isinstance(given, str | Mapping):
        raise Fault("INVALID_RESULT", "result.artifacts must be a tuple or a list. A tuple of one needs a comma: (a,).")
    artifacts = result["artifacts"] = [_fields(artifact) for artifact in given]
    if len(artifacts) > call.limits["artifactsPerResult"]:
        error = limit_exceeded(f"The result has {len(artifacts)} artifacts", call.limits, "artifactsPerResult")
        raise Fault(error.code, error.message)
    contents = []
    for index, artifact in enumerate(artifacts):
        if not isinstance(artifact, dict) or not is_content(artifact.get("content")):
            raise Fault("INVALID_RESULT", f"result.artifacts[{index}].content must be {CONTENT_IS}.")
        contents.append(artifact.pop("content"))
        if "artifactType" in artifact:
            artifact["type"] = artifact.pop("artifactType")
    text = _encode(result, call)
    for index, content in enumerate(contents):
        upload = _upload(call, index, content)
        yield upload if isinstance(content, AsyncIterable) else block_on(upload)
    return text


async def _upload(call: Call, index: int, content: Any) -> None:
    async for chunk in chunks_of(content):
        await call.ask("artifact.write", {"index": index}, chunk)
    await call.ask("artifact.finish", {"index": index})


def _evaluate(plugin: ScientificPlugin, capability: str, inputs: JsonObject, context: Context[Any]) -> Steps:
    evaluation = context.evaluation
    assert evaluation
    result = yield from _execute(plugin, capability, inputs, context)
    return b"[%b,%b]" % (_encode(evaluation._counts, context._call), result)


def _check_targets(plugin: ScientificPlugin, _capability: str, _inputs: JsonObject, context: Context[Any]) -> Steps:
    """Checks all rows, and then each side that will be scored by itself. Gives the counts of all rows."""
    evaluation = context.evaluation
    assert evaluation
    is_split = evaluation.rows != "all"
    evaluation.rows = "all"
    yield plugin.check_targets(context)
    first = evaluation._counts
    for evaluation.rows in ("feedback", "held_back") if is_split else ():
        yield plugin.check_targets(context)
        first = first or evaluation._counts
    return _encode(first and evaluation._counts and (first[0], evaluation._counts[1]), context._call)


def _estimate_cost(plugin: ScientificPlugin, capability: str, inputs: JsonObject, context: Context[Any]) -> Steps:
    estimate = yield plugin.estimate_cost(capability, inputs)
    return _encode({} if estimate is None else estimate, context._call)


def _job(plugin: ScientificPlugin, _capability: str, request: JsonObject, context: Context[Any]) -> Steps:
    if not isinstance(plugin, ExecutorPlugin):
        raise TypeError("A plugin of type executor must inherit from ExecutorPlugin.")
    method = snake_case(request["method"])
    if method == "describe":
        missing = [name for name in _SUBMITTING if getattr(type(plugin), name) is getattr(ExecutorPlugin, name)]
        if missing and type(plugin).execute_job is ExecutorPlugin.execute_job:
            raise TypeError(f"An executor needs execute_job(), or else {'(), '.join(missing)}().")
        return _encode({"submits": not missing}, context._call)
    subject = JobSpec._read(request["job"]) if "job" in request else request["handle"]
    key = [request["key"]] if "key" in request else []
    value = yield getattr(plugin, method)(subject, *key, context)
    return _encode(_fields(value) if method in ("execute_job", "collect_outputs") else value, context._call)


def _next(plugin: ScientificPlugin, _capability: str, view: JsonObject, context: Context[Any]) -> Steps:
    reasoner = yield plugin.create_reasoner()
    if reasoner is None:
        raise TypeError(f"{type(plugin).__name__} has no create_reasoner() that returns a Reasoner. Add one.")
    return _encode(_fields((yield reasoner.next(View._read(view), context))), context._call)


def _start(*_: object) -> Steps:
    yield None
    return b"null"


OPERATIONS: dict[str, Callable[[ScientificPlugin, str, JsonObject, Context[Any]], Steps]] = {
    "start": _start,
    "execute": _execute,
    "evaluate": _evaluate,
    "checkTargets": _check_targets,
    "estimateCost": _estimate_cost,
    "job": _job,
    "next": _next,
}
