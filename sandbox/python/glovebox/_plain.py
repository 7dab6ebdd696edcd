"""Plain data between a candidate and its evaluator, as docs/protocol.md describes it.

Decoding makes only built-in values. It never imports, unpickles or runs anything that the sender names.
The candidates' fork servers import this file without its package, so it uses only the standard library.
"""

from __future__ import annotations

import builtins
import json
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

#: JSON's numbers are exact up to here in JavaScript too.
EXACT = 2**53
INFINITY = float("inf")
MUTABLE: dict[str, type] = {"list": list, "dict": dict, "map": dict, "set": set, "bytearray": bytearray}
BASES = (int, float, str, list, tuple, dict, set, frozenset, bytes, bytearray, complex)

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder().raw_decode


def dumps(message: object) -> bytes:
    return _encode(message).encode()


def loads(text: bytes) -> Any:
    return _decode(text.decode())[0]


def base_of(kind: type) -> type | None:
    return next((base for base in BASES if issubclass(kind, base)), None)


def members(container: Any) -> list[Any]:
    """What a container holds, whatever a subclass says. A dictionary gives keys and values in turn."""
    if isinstance(container, dict):
        pairs = OrderedDict.items(container) if isinstance(container, OrderedDict) else dict.items(container)
        return [each for pair in pairs for each in pair]
    base: Any = type(container) if type(container) in BASES else base_of(type(container))
    return list(base.__iter__(container))


class Exchange:
    """One request and its reply. Both sides number the mutable containers in it alike, so each crosses once."""

    def __init__(self, encode_other: Callable[[Any], Any], decode_other: Callable[[list[Any]], Any]) -> None:
        self.containers: list[Any] = []
        #: Whether an iterator may come as all its items. Such a one cannot be handed back.
        self.takes_items = True
        self._numbers: dict[int, int] = {}
        self._encode_other = encode_other
        self._decode_other = decode_other

    def encode(self, value: Any) -> Any:
        kind: Any = type(value)
        if value is None or kind is bool:
            return value
        if kind not in BASES:
            kind = base_of(kind)
        if kind is str:
            return value
        if kind is int:
            return value if -EXACT < int.__pos__(value) < EXACT else ["int", int.__format__(value, "x")]
        if kind is float:
            return value if float.__abs__(value) < INFINITY else ["float", json.dumps(value)]
        if kind is complex:
            return ["complex", self.encode(value.real), self.encode(value.imag)]
        if kind is bytes:
            return ["bytes", bytes.hex(value)]
        if kind is None:
            numpy = sys.modules.get("numpy")
            is_number = numpy and isinstance(value, (numpy.bool_, numpy.integer, numpy.float32, numpy.float16))
            return self.encode(value.item()) if is_number else self._encode_other(value)
        if kind is not tuple and kind is not frozenset:
            if id(value) in self._numbers:
                return ["ref", self._numbers[id(value)]]
            self._number(value)
        return [kind.__name__, *self.encode_all(members(value))]

    def encode_all(self, values: Iterable[Any]) -> list[Any]:
        return [each if type(each) is int and -EXACT < each < EXACT else self.encode(each) for each in values]

    def decode(self, node: Any) -> Any:
        if type(node) is dict:
            raise ValueError("not plain data")
        if type(node) is not list:
            return node
        tag, *parts = node
        if tag in MUTABLE:
            container = MUTABLE[tag]()
            self._number(container)
            self.fill(container, parts)
            return container
        if tag == "tuple":
            return tuple(self.decode_all(parts))
        if tag == "frozenset":
            return frozenset(self.decode_all(parts))
        if tag == "items" and self.takes_items:
            return (item for item in self.decode_all(parts))
        if tag == "ref":
            return self.containers[parts[0]]
        if tag == "int":
            return int(parts[0], 16)
        if tag == "float":
            return float(parts[0])
        if tag == "complex":
            return complex(*self.decode_all(parts))
        if tag == "bytes":
            return bytes.fromhex(parts[0])
        return self._decode_other(node)

    def decode_all(self, nodes: Iterable[Any]) -> list[Any]:
        return [each if type(each) is int else self.decode(each) for each in nodes]

    def fill(self, container: Any, nodes: list[Any]) -> None:
        values = self.decode_all(nodes)
        container.clear()
        if isinstance(container, dict):
            for key, value in zip(values[::2], values[1::2], strict=True):
                container[key] = value
        elif isinstance(container, set):
            container.update(values)
        else:
            container.extend(values)

    def rewind(self, count: int) -> None:
        """Forgets the containers of a value that could not be encoded to its end."""
        while len(self.containers) > count:
            del self._numbers[id(self.containers.pop())]

    def _number(self, container: Any) -> None:
        self._numbers[id(container)] = len(self.containers)
        self.containers.append(container)


class NotPlainData(TypeError):
    """An argument cannot cross. That is the evaluator's fault, and not the candidate's."""


class BadReply(Exception):
    """The candidate answered with something that is not a reply."""


class StandIn:
    """An object that stayed with the candidate. It has that object's truth value and items, and equals nothing."""

    __slots__ = ("_items", "_truth", "_type")

    def __init__(self, truth: object, type_name: object, items: Callable[[], Iterator[Any]]) -> None:
        self._truth = truth
        self._type = type_name
        self._items = items

    def __bool__(self) -> bool:
        if self._truth is None:
            raise ValueError(f"{self!r} has no truth value")
        return self._truth is True

    def __eq__(self, other: object) -> bool:
        return False

    def __hash__(self) -> int:
        return id(self)

    def __copy__(self) -> StandIn:
        return self

    def __deepcopy__(self, memo: object) -> StandIn:
        return self

    def __iter__(self) -> Iterator[Any]:
        return self._items()

    def __repr__(self) -> str:
        return f"<the candidate's {self._type}>"


class Caller:
    """The evaluator's side of one candidate. `items` makes an iterator over one of its objects, by handle."""

    def __init__(self, items: Callable[[int], Any], names: Mapping[str, Any]) -> None:
        self._items = items
        self._names = names
        self._handles: dict[int, tuple[int, object]] = {}

    def request(self, verb: str, subject: object, args: Iterable[Any], kwargs: Mapping[str, Any]) -> Pending:
        exchange = Exchange(self._encode_other, self._decode_other)
        exchange.takes_items = verb == "call"
        nodes = exchange.encode_all(args)
        text = dumps([verb, subject, nodes, {name: exchange.encode(value) for name, value in kwargs.items()}])
        return Pending(text, exchange, self._names)

    def _encode_other(self, value: object) -> list[Any]:
        if id(value) in self._handles:
            return ["handle", self._handles[id(value)][0]]
        raise NotPlainData(f"Only plain data can be given to a candidate, and a {type(value).__name__} is not.")

    def _decode_other(self, node: list[Any]) -> object:
        tag, handle, *facts = node
        if tag not in ("iterator", "object") or type(handle) is not int:
            raise ValueError("not plain data")
        made = self._items(handle) if tag == "iterator" else StandIn(facts[0], facts[1], lambda: self._items(handle))
        self._handles[id(made)] = (handle, made)
        return made


class Pending:
    """A request that waits for its reply."""

    def __init__(self, text: bytes, exchange: Exchange, names: Mapping[str, Any]) -> None:
        self.text = text
        self._exchange = exchange
        self._names = names

    def settle(self, reply: bytes) -> tuple[Any, BaseException | None]:
        """Makes the candidate's changes to the arguments, and gives its value or its exception."""
        try:
            kinds, node, changes = loads(reply)
            value = self._exchange.decode(node)
            for number, *nodes in changes:
                self._exchange.fill(self._exchange.containers[number], nodes)
            return (value, None) if kinds is None else (None, self._exception(kinds, value))
        except Exception as cause:
            raise BadReply("The candidate's answer is not plain data.") from cause

    def _exception(self, kinds: list[list[str]], args: Iterable[Any]) -> BaseException:
        """Of the first class among `kinds` that this side has already."""
        for module, name in kinds:
            names = self._names if module == "solution" else vars(sys.modules.get(module, builtins))
            kind = names.get(name) or vars(builtins).get(name)
            if not isinstance(kind, type) or not issubclass(kind, BaseException):
                continue
            # These would tell a test runner, an event loop or the SDK what to do.
            if kind.__module__.partition(".")[0] in ("unittest", "_pytest", "asyncio", "glovebox", __name__):
                continue
            try:
                error = kind.__new__(kind)
            except TypeError:
                continue
            error.args = tuple(args)
            return error
        return Exception(*args)
