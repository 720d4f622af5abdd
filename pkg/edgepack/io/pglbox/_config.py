"""PGLBox's configuration, checked before any data is read."""

import itertools
import os
import re
from collections.abc import Mapping
from typing import Any

import yaml

from edgepack._errors import InputError
from edgepack.io._files import file_name, parts_of, reading
from edgepack.table._format import EdgeType

_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_UNSET = None, "", "~", "null", "Null", "NULL", "None"


def reverse_of(edge_type: EdgeType) -> EdgeType:
    return edge_type[2], "2".join(reversed(edge_type[1].split("2"))), edge_type[0]


class Config:
    def __init__(self, config: object, data: object) -> None:
        if isinstance(config, Mapping):
            self._name, self._values, folder = "the configuration", config, ""
        else:
            self._name = file_name(config, "config")
            self._values, folder = _load(self._name), os.path.dirname(self._name)
        if not (edge_files := self._files("etype2files")):
            raise self._wrong("etype2files", "is missing; it names each edge type's files, as in user2item:clicks")
        if data is None:
            self._root = os.path.join(folder, os.path.expanduser(self._text("graph_data_local_path")))
        else:
            self._root = file_name(data, "data")
        if not os.path.isdir(self._root or "."):
            raise InputError(f"{self._name}: there is no folder {self._root}; data= says where the files are now")
        self.paths: list[str] = []  # The files and folders that it names.
        self.edge_files = {self._edge_type("etype2files", name): self._parts(at) for name, at in edge_files.items()}
        self.node_files = {name: self._parts(at) for name, at in self._files("ntype2files").items()}
        self.node_types = list(
            dict.fromkeys([*(end for name in self.edge_files for end in name[::2]), *self.node_files])
        )

        self.symmetry, self.sharded = self._flag("symmetry"), self._flag("hadoop_shard")
        self.num_part = self._number("num_part") if self.sharded else None
        self.weighted = self._flag("weighted_sample")
        self.float_slots = self._list("float_slots")
        self.slots = list(dict.fromkeys(self._list("slots") + self.float_slots))
        self.fanouts = [self._integer("samples", word, -1) for word in self._list("samples")]
        self.walk_len, self.walk_times = self._number("walk_len"), self._number("walk_times")
        self.win_size, self.neg_num = self._number("win_size"), self._number("neg_num", 0)
        self.metapaths = [self._metapath(path) for path in self._words("meta_path", ";")]
        self.exclude = [self._type_pair(pair) for pair in self._words("excluded_train_pair", ";")]

    def shards(self, parts: list[str]) -> list[int] | None:
        """The number of each part, or None if these are not shards."""
        found = [re.fullmatch(r"part-([0-9]+)(\.\w+)*", os.path.basename(part)) for part in parts]
        numbers = [int(match[1]) for match in found if match]
        if not (self.sharded and numbers):
            return None
        folder, count = os.path.dirname(parts[0]), self.num_part or len(parts)
        if len(numbers) < len(parts):
            raise InputError(f"{parts[found.index(None)]} lies among shards, but is not named like part-00000")
        if len(parts) != count or sorted(numbers) != list(range(count)):
            absent = min(set(range(len(parts) + 1)) - set(numbers))
            lacking = f", and lacks part-{absent:05}" if absent < count else ""
            raise self._wrong("num_part", f"is {count}, but {folder} has {len(parts)} parts{lacking}")
        return numbers

    def _wrong(self, key: str, problem: str) -> InputError:
        return InputError(f"{self._name}: {key} {problem}")

    def _parts(self, name: str) -> list[str]:
        if not os.path.exists(path := os.path.join(self._root, name)):
            raise InputError(f"{self._name} names {path}, which does not exist")
        self.paths.append(path)
        return parts_of(path)

    def _text(self, key: str) -> str:
        value = self._values.get(key)
        if isinstance(value, Mapping | list | tuple):
            raise self._wrong(key, f"must be one value, not {value!r}; put it in quotes")
        return "" if value in _UNSET else str(value).strip()

    def _words(self, key: str, separator: str) -> list[str]:
        return [word.strip() for word in self._text(key).split(separator) if word.strip()]

    def _list(self, key: str) -> list[str]:
        value = self._values.get(key)
        return [str(each).strip() for each in value] if isinstance(value, list | tuple) else self._words(key, ",")

    def _flag(self, key: str) -> bool:
        if (text := self._text(key) or "false").lower() not in _FLAGS:
            raise self._wrong(key, f"must be True or False, not {text!r}")
        return _FLAGS[text.lower()]

    def _integer(self, key: str, text: str, least: int) -> int:
        if not re.fullmatch("[+-]?[0-9]{1,18}", text) or int(text) < least:
            raise self._wrong(key, f"needs an integer of at least {least}, not {text!r}")
        return int(text)

    def _number(self, key: str, least: int = 1) -> int | None:
        return self._integer(key, text, least) if (text := self._text(key)) else None

    def _files(self, key: str) -> dict[str, str]:
        files: dict[str, str] = {}
        for entry in self._words(key, ","):
            name, _, place = map(str.strip, entry.partition(":"))
            if not (name and place) or name in files:
                raise self._wrong(key, f"needs each type once, as type:files, but has {entry!r}")
            files[name] = place
        return files

    def _edge_type(self, key: str, name: str) -> EdgeType:
        words = name.split("2")
        if len(words) not in (2, 3) or not all(words):
            raise self._wrong(key, f"has {name!r}, but an edge type is source2target or source2relation2target")
        return words[0], name, words[-1]

    def _metapath(self, text: str) -> list[EdgeType]:
        known = list(dict.fromkeys([*self.edge_files, *map(reverse_of, self.edge_files if self.symmetry else ())]))
        path = [self._edge_type("meta_path", hop.strip()) for hop in text.split("-")]
        for hop in path:
            if hop not in known:
                raise self._wrong("meta_path", f"has {hop[1]}, but the edge types are {', '.join(k[1] for k in known)}")
        for before, after in itertools.pairwise(path):
            if before[2] != after[0]:
                raise self._wrong("meta_path", f"has {text!r}, where {after[1]} cannot follow {before[1]}")
        return path

    def _type_pair(self, text: str) -> tuple[str, str]:
        center, _, context = text.partition("2")
        if not {center, context} <= set(self.node_types):
            known = ", ".join(self.node_types)
            raise self._wrong("excluded_train_pair", f"has {text!r}, but the node types are {known}")
        return center, context


def _load(path: str) -> Mapping[Any, Any]:
    """Every value stays text, so that the slot 010 is not 8."""
    try:
        with reading(path) as source:
            values = yaml.load(source.stream, yaml.BaseLoader)
    except yaml.YAMLError as error:
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            raise InputError(f"{path}, line {error.problem_mark.line + 1} is not valid YAML: {error.problem}") from None
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, Mapping):
        raise InputError(f"{path} is not a configuration of PGLBox, which has keys such as etype2files")
    return values
