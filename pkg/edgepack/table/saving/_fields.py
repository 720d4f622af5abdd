"""Reads the JSON of a file's description, in which every field is required and no other is allowed."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from edgepack.table.saving._container import DamageError

T = TypeVar("T")

U32, U64 = 2**32 - 1, 2**64 - 1


class Fields:
    """A JSON object, each of whose fields must be taken once."""

    def __init__(self, fields: object, where: str) -> None:
        if not isinstance(fields, dict):
            raise DamageError(f"{where} is not a JSON object")
        self._fields, self.where = fields, where

    def __contains__(self, key: str) -> bool:
        return key in self._fields

    def take(self, key: str, valid: Any = lambda value: True) -> Any:
        if key not in self._fields:
            raise DamageError(f"{self.where} lacks {key!r}")
        if not valid(value := self._fields.pop(key)):
            raise DamageError(f"{self.where}.{key} cannot be {value!r:.80}")
        return value

    def integer(self, key: str, highest: int, lowest: int = 0) -> int:
        return int(self.take(key, lambda value: type(value) is int and lowest <= value <= highest))

    def optional_integer(self, key: str, highest: int) -> int | None:
        value: int | None = self.take(key) if self._fields.get(key, 0) is None else self.integer(key, highest)
        return value

    def flag(self, key: str) -> bool:
        return bool(self.take(key, lambda value: type(value) is bool))

    def choice(self, key: str, choices: Collection[str | None]) -> Any:
        return self.take(key, lambda value: value in tuple(choices))

    def items(self, key: str, kind: type) -> list[Any]:
        return list(self.take(key, lambda value: type(value) is list and all(type(item) is kind for item in value)))

    def children(self, key: str) -> list["Fields"]:
        return [Fields(item, f"{self.where}.{key}[{i}]") for i, item in enumerate(self.items(key, dict))]

    def child(self, key: str) -> "Fields":
        return Fields(self.take(key), f"{self.where}.{key}")

    def optional(self, key: str, read: Callable[["Fields"], T]) -> T | None:
        """What ``read`` makes of an object, all of whose fields it must take; or None for null."""
        if (value := self.take(key)) is None:
            return None
        found = read(child := Fields(value, f"{self.where}.{key}"))
        child.finish()
        return found

    def parameters(self, allowed: Mapping[str, range]) -> dict[str, int]:
        """A codec's parameters, which must be all the fields that are left."""
        parameters = {name: self.integer(name, values.stop - 1, values.start) for name, values in allowed.items()}
        self.finish()
        return parameters

    def require(self, holds: object, problem: str) -> None:
        if not holds:
            raise DamageError(f"{self.where} {problem}")

    def finish(self) -> None:
        self.require(not self._fields, f"has the unknown field {next(iter(self._fields), '')!r:.80}")
