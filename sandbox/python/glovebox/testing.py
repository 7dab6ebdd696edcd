"""For a plugin's own tests: a context for calling its methods directly, and the real sandbox."""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

from ._call import Call, Request
from ._values import JsonObject, Record
from ._wire import Wire
from .application import CallResult
from .context import PluginExecutionContext
from .errors import GloveboxError

Contents = Mapping[str, str | bytes]

#: This package is in dist/sandbox/python.
_CLI = Path(__file__).resolve().parents[3] / "cli.js"


def _bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


class _NoWire:
    is_forked = False

    def poll(self) -> None:
        pass

    def wait(self, _is_done: object) -> None:
        pass


class _DirectCall(Call):
    """Answers for its artifacts, and for nothing else."""

    def __init__(self) -> None:
        wire = cast(Wire, _NoWire())
        super().__init__(1, {"valueBytes": sys.maxsize, "valueDepth": 128}, wire, wire.wait)
        self._records: dict[str, JsonObject] = {}
        self._contents: dict[str, bytes] = {}
        self._streams: list[bytes] = []

    def hold(self, given: Contents, visibility: str) -> dict[str, JsonObject]:
        records = {}
        for name, content in given.items():
            key = f"{len(self._records):032x}"
            data = self._contents[key] = _bytes(content)
            records[name] = self._records[key] = {
                **{"id": key, "name": name, "type": "other", "kind": None, "mediaType": "application/octet-stream"},
                **{"visibility": visibility, "sha256": hashlib.sha256(data).hexdigest(), "size": len(data)},
                **{"metadata": {}, "parents": [], "producer": None},
            }
        return records

    def send(self, name: str, args: Any, chunk: bytes | memoryview | None = None) -> Request:
        value: object = None
        data = None
        if name == "artifact.list":
            data = json.dumps(list(self._records.values())).encode()
        elif name.startswith("artifact.") and args["id"] not in self._records:
            raise GloveboxError("ARTIFACT_NOT_FOUND", "There is no artifact with that id.")
        elif name == "artifact.get":
            value = self._records[args["id"]]
        elif name == "artifact.open":
            value = {"stream": len(self._streams)}
            self._streams.append(self._contents[args["id"]])
        elif name.startswith("stream."):
            data, self._streams[args["stream"]] = self._streams[args["stream"]], b""
        else:
            raise GloveboxError("UNAVAILABLE", f"A direct context has no {name}. Use Sandboxed, or set a stand-in.")
        request = Request(self, 0)
        request.settle((json.dumps({"value": value}), data))
        return request

    def progress(self, fraction: float, message: str) -> None:
        pass


def direct_context(
    *, artifacts: Contents | None = None, targets: Contents | None = None, config: JsonObject | None = None
) -> Any:
    """A context for a plain or an `async` method that a test calls itself. No rule or limit applies."""
    call = _DirectCall()
    facts: JsonObject = {"artifacts": call.hold(artifacts or {}, "research")}
    if targets is not None:
        hidden = call.hold(targets, "evaluator_private")
        facts["evaluation"] = dict(id="test", capability="", inputs={}, rows="all", holdout=0, targets=hidden)
    folders: list[tempfile.TemporaryDirectory[str]] = []

    def workspace() -> Path:
        folders.append(tempfile.TemporaryDirectory())
        return Path(folders[-1].name)

    return PluginExecutionContext(call, config or {}, facts, workspace)


class Sandboxed:
    """A plugin behind the real walls, on a temporary data folder and with the tests' own Python.

    `flags` are those of the command line, such as `"--trust", "acme.scorer"`. Each call is a command of its own.
    """

    def __init__(self, folder: str | Path, *flags: str) -> None:
        self._folder = Path(folder).resolve()
        self._flags = ["--python", sys.executable, *flags]
        self._scratch = tempfile.TemporaryDirectory(prefix="glovebox-test-")

    def __enter__(self) -> "Sandboxed":
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def call(
        self,
        capability: str,
        inputs: JsonObject | None = None,
        *,
        artifacts: Contents | None = None,
        targets: Contents | None = None,
        holdout: float = 0,
    ) -> CallResult:
        """With `targets` it is an attempt at a new evaluation, whose fixed inputs are `inputs`."""
        files = Path(tempfile.mkdtemp(dir=self._scratch.name))

        def given(flag: str, contents: Contents | None, values: JsonObject) -> list[str]:
            (files / "inputs.json").write_text(json.dumps(values))
            words = ["--plugin", str(self._folder), *self._flags, f"--input=@{files / 'inputs.json'}"]
            for name, content in (contents or {}).items():
                path = files / flag / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(_bytes(content))
                words.append(f"--{flag}={name}={path}")
            return words

        if targets is not None:
            name = f"test-{files.name}"
            rules = ["--evaluator", capability, "--holdout", str(holdout), *given("target", targets, inputs or {})]
            self._json(lambda answer: "error" not in answer, "evaluations", "create", name, *rules)
            inputs = {"evaluation_id": name}
        words = given("artifact", artifacts, inputs or {})
        return CallResult._read(self._json(lambda answer: "success" in answer, "call", capability, *words))

    def run(self, contract: str) -> Record:
        """Runs a contract in the plugin's folder, and gives its report."""
        return Record(self._json(lambda answer: "status" in answer, "run", str(self._folder / contract), *self._flags))

    def read(self, artifact: Mapping[str, Any]) -> bytes:
        """The content of one of a result's artifacts."""
        done = self._command("artifacts", "get", artifact["id"])
        done.check_returncode()
        return done.stdout

    def _command(self, *words: str) -> subprocess.CompletedProcess[bytes]:
        data = Path(self._scratch.name) / "data"
        return subprocess.run(["node", _CLI, "--data-dir", data, *words], capture_output=True, stdin=subprocess.DEVNULL)

    def _json(self, has_run: Callable[[JsonObject], bool], *words: str) -> JsonObject:
        done = self._command(*words, "--json")
        answer: JsonObject = json.loads(done.stdout or "null") or {
            "error": {"code": "INTERNAL", "message": done.stderr.decode(errors="replace")}
        }
        if has_run(answer):
            return answer
        raise GloveboxError(answer["error"]["code"], answer["error"]["message"])
