"""Imports a plugin, and describes what its code raises."""

import importlib.util
import os
import sys
import traceback
from types import ModuleType

from ._call import Call
from ._operations import Fault
from ._values import JsonObject, cut
from .errors import GloveboxError
from .plugin import PluginManifest, ScientificPlugin

_MAX_CAUSES = 3
_MAX_FRAMES = 16


def load_plugin(folder: str, entry: str, class_name: str | None, manifest: JsonObject) -> ScientificPlugin:
    module = _import(folder, entry)
    kinds = {
        name: kind
        for name, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, ScientificPlugin) and not kind.__module__.startswith("glovebox.")
    }
    if class_name:
        found = [kinds[class_name]] if class_name in kinds else []
    else:
        # Neither an imported class nor a base of another is the plugin, where there is a better one.
        own = {kind for kind in kinds.values() if kind.__module__ == module.__name__} or set(kinds.values())
        found = [kind for kind in own if not any(kind in other.__mro__[1:] for other in own)]
    if not found:
        raise ImportError(
            f"{entry} has no class {class_name + ' ' if class_name else ''}that inherits from ScientificPlugin."
        )
    if len(found) > 1:
        names = sorted(kind.__name__ for kind in found)
        raise ImportError(
            f"{entry} has the plugins {', '.join(names)}. Name one, as in: entrypoint: {entry}:{names[0]}"
        )
    found[0].manifest = PluginManifest._read(manifest)  # type: ignore[method-assign, assignment]
    return found[0]()


def _import(folder: str, entry: str) -> ModuleType:
    path = os.path.join(folder, entry)
    name = entry.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    beside = os.path.dirname(path)
    if beside != folder and os.path.exists(os.path.join(beside, "__init__.py")):
        return importlib.import_module(name)
    # As for a script, the files beside it can be imported. Unlike a script, it may be named like a module in use.
    if beside not in sys.path:
        sys.path.insert(0, beside)
    if name in sys.modules and getattr(sys.modules[name], "__file__", None) != path:
        name = f"_plugin_{name}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def describe_failure(raised: BaseException, call: Call, folder: str) -> JsonObject:
    """The `failure` of a FAILED message."""
    code, prefix, error = "PLUGIN_THREW", "", raised
    if isinstance(raised, Fault):
        if raised.__cause__ is None:
            return {"code": raised.code, "message": cut(raised.message, call.limits["errorBytes"])}
        code, prefix, error = raised.code, raised.message, raised.__cause__
    try:
        chain = [error]
        while len(chain) < _MAX_CAUSES and (cause := _cause_of(chain[-1])):
            chain.append(cause)
        message = prefix + "\nCaused by: ".join(_summary(each) for each in chain)
        stack = "\n".join(filter(None, (_traceback(each, folder) for each in reversed(chain))))
        failure: JsonObject = {
            "code": "MEMORY_LIMIT" if isinstance(error, MemoryError) else code,
            "message": cut(message.replace(folder + "/", ""), call.limits["errorBytes"]),
            "stack": stack[-call.limits["errorBytes"] :] or None,
        }
        if isinstance(own := getattr(error, "code", None), str | int) and not isinstance(error, SystemExit):
            failure["pluginCode"] = cut(str(own), 128)
        refused_in, request = vars(raised).get("_refused", (None, None))
        return {**failure, "refused": request} if refused_in == call.id else failure
    except BaseException:
        return {"code": code, "message": f"{prefix}The plugin raised an exception that cannot be described."}


def _cause_of(error: BaseException) -> BaseException | None:
    """An exception group's own message says nothing without one of its members."""
    context = None if error.__suppress_context__ else error.__context__
    member = next(iter(getattr(error, "exceptions", ())), None)
    return member if isinstance(member, BaseException) else error.__cause__ or context


def _summary(error: BaseException) -> str:
    text = str(error)
    if isinstance(error, GloveboxError):
        return text
    if isinstance(error, ModuleNotFoundError) and error.name and "GLOVEBOX_PYTHON" in os.environ:
        package = error.name.partition(".")[0]
        if package not in sys.modules:
            command = f"{os.environ.get('GLOVEBOX_INSTALL')} {_PACKAGES.get(package, package)}"
            text += f" in {os.environ['GLOVEBOX_PYTHON']}. If it is a package, add it with: {command}"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


#: Common packages whose name is not that of their module.
_PACKAGES = {
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "yaml": "PyYAML",
    "PIL": "pillow",
    "cv2": "opencv-python",
    "bs4": "beautifulsoup4",
}


def _traceback(error: BaseException, folder: str) -> str:
    """Only the plugin's own frames: a library's would show paths of the host."""
    frames = list(traceback.extract_tb(error.__traceback__))
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
    lines = [
        f'  File "{frame.filename[len(folder) + 1 :]}", line {frame.lineno}, in {frame.name}\n'
        f"    {cut(frame.line or '', 160)}"
        for frame in frames
        if frame.filename.startswith(folder + "/")
    ]
    return "\n".join(["Traceback (most recent call last):", *lines[-_MAX_FRAMES:]]) if lines else ""
