"""From Python's values to JSON and back. Only what JSON would damage is checked, since the kernel cannot see that."""

import dataclasses
import datetime
import enum
import json
import re
import sys
from collections.abc import Mapping
from functools import lru_cache
from math import isfinite
from typing import Any, ClassVar, TypeVar

from .errors import GloveboxError

JsonObject = dict[str, Any]
Limits = Mapping[str, int]

#: The kernel, like most readers of JSON, holds numbers as doubles.
MAX_INTEGER = 2**53 - 1

# `json.dumps` makes one of these for each value, which takes longer than writing a small one.
_make_writer = vars(json.encoder)["c_make_encoder"]
_write_json = _make_writer(None, None, json.encoder.encode_basestring, None, ":", ",", False, False, True)
_scan_json = json.JSONDecoder().scan_once  # type: ignore[attr-defined]
_Record = TypeVar("_Record", bound="Record")


class Record(dict[str, Any]):
    """Data from the kernel, with its names in snake_case. A field reads as `record.name` or `record["name"]`."""

    _nested: ClassVar[Mapping[str, type["Record"]]] = {}

    @classmethod
    def _read(cls: type[_Record], given: JsonObject) -> _Record:
        record = cls({snake_case(name): value for name, value in given.items()})
        for name, kind in cls._nested.items():
            if value := record.get(name):
                record[name] = [kind._read(each) for each in value] if isinstance(value, list) else kind._read(value)
        return record

    def __getattr__(self, name: str) -> Any:
        if name in self or any(name in getattr(kind, "__annotations__", ()) for kind in type(self).__mro__):
            return self.get(name)
        raise AttributeError(f"{type(self).__name__} has no field {name!r}. It has: {', '.join(self)}")


@lru_cache(256)
def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda match: "_" + match[0].lower(), name)


@lru_cache(256)
def _camel_case(name: str) -> str:
    return re.sub("_([a-z])", lambda match: match[1].upper(), name)


def fields_of(given: Mapping[str, Any]) -> JsonObject:
    """Under the kernel's names. `None` means that a field is left out."""
    return {_camel_case(str(name)): value for name, value in given.items() if value is not None}


def cut(text: str, max_bytes: int) -> str:
    data = text.encode("utf-8", "replace")
    return data.decode() if len(data) <= max_bytes else data[: max_bytes - 9].decode("utf-8", "ignore") + "… [cut]"


def limit_exceeded(what: str, limits: Limits, name: str) -> GloveboxError:
    unit = " bytes" if name.endswith("Bytes") else ""
    return GloveboxError("LIMIT_EXCEEDED", f"{what}; the limit is {limits[name]:,}{unit} (limits.{name}).")


def decode(text: str) -> Any:
    """For the kernel's JSON, which is sound and has no spaces around it."""
    return _scan_json(text, 0)[0]


def to_plain(value: object, root: str, limits: Limits, code: str) -> Any:
    """In JSON's own types. Raises `code` with the path of what JSON cannot hold, from `root` down."""
    try:
        return _plain(value, limits["valueDepth"])
    except _Unfit as unfit:
        raise unfit.explain(root, limits, code) from None


def encode(value: object, root: str, limits: Limits, code: str) -> bytes:
    plain = to_plain(value, root, limits, code)
    # Half of a surrogate pair has no UTF-8, and Python's escape for it is also JSON's.
    text = "".join(_write_json(plain, 0)).encode("utf-8", "backslashreplace")
    if len(text) > limits["valueBytes"]:
        raise limit_exceeded(f"The {root} is too large. Pass large data as an artifact or a file", limits, "valueBytes")
    return text


class _Unfit(Exception):
    """With no `what`, the value is too deep. The path is added on the way back up, so a sound value pays nothing."""

    def __init__(self, what: str = "", fix: str = "") -> None:
        self.what = what
        self.fix = fix
        self.steps: list[tuple[object, str | int]] = []

    def explain(self, path: str, limits: Limits, code: str) -> GloveboxError:
        seen = set()
        for container, key in reversed(self.steps):
            if id(container) in seen:
                return GloveboxError(code, f"{path} is a cycle, which JSON cannot hold.")
            seen.add(id(container))
            path += f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{json.dumps(key)}]"
        if self.what:
            return GloveboxError(code, f"{path} {self.what}, which JSON cannot hold.{self.fix and f' {self.fix}.'}")
        return limit_exceeded(f"The {re.split(r'[.[]', path)[0]} is nested too deeply", limits, "valueDepth")


def _plain(value: Any, depth: int) -> Any:
    """Gives the value itself where it has only JSON's own types, and otherwise a copy that does."""
    kind = type(value)
    is_dict = kind is dict
    if not is_dict and kind is not list and kind is not tuple:
        return _plain_other(value, depth)
    if depth == 0:
        raise _Unfit()
    copy = value
    for key, item in value.items() if is_dict else enumerate(value):
        if is_dict and type(key) is not str and not isinstance(key, str):
            raise _Unfit(f"has the key {cut(repr(key), 40)}", "Make each key a str")
        kind = type(item)
        if (
            kind is str
            or kind is bool
            or (kind is float and isfinite(item))
            or (kind is int and abs(item) <= MAX_INTEGER)
        ):
            continue
        try:
            plain = _plain(item, depth - 1)
        except _Unfit as unfit:
            unfit.steps.append((value, key))
            raise
        if plain is not item:
            if copy is value:
                copy = dict(value) if is_dict else list(value)
            copy[key] = plain
    return copy


def _plain_other(value: Any, depth: int) -> Any:
    kind = type(value)
    if kind is float and not isfinite(value):
        raise _Unfit(f"is {json.dumps(value)}", "Use None")
    if kind is int and abs(value) > MAX_INTEGER:
        raise _Unfit("is an integer beyond 2**53", "Pass it as a str or a float")
    if value is None or kind in (str, bool, int, float):
        return value
    try:
        return _plain(_converted(value), depth)
    except _Unfit as unfit:
        if unfit.steps:
            # A cycle shows in the plugin's own object, and not in the copies made of it.
            unfit.steps[-1] = (value, unfit.steps[-1][1])
        raise


def _converted(value: Any) -> Any:
    """One step nearer to JSON's own types, where nothing is lost by it."""
    name = type(value).__name__
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        if value.dtype.kind in "mMc":
            raise _Unfit(f"is numpy's {value.dtype}", "Convert it with .astype(str)")
        return (value.astype(float) if value.dtype.kind == "f" else value).tolist()
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | range):
        return list(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    # pandas' missing date is a date too, and is not equal to itself.
    if isinstance(value, datetime.date | datetime.time) and value == value:
        return value.isoformat()
    if isinstance(value, bytes | bytearray | memoryview):
        raise _Unfit("is bytes", "Pass bytes as the content of one of the artifacts")
    if hasattr(value, "__await__"):
        raise _Unfit("is an awaitable", "Await it")
    fix = (
        "Convert it with .to_dict() or .tolist()" if hasattr(value, "to_dict") else "Convert it to a dict, list or str"
    )
    raise _Unfit(f"is {'an' if name[0] in 'AEIOaeio' else 'a'} {name}", fix)
