"""A unit of work: a pure function of named inputs and settings, identified by a hash of all three."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harmon.core.archive import State, pack_state
from harmon.core.fingerprint import compute_fingerprint, hash_json

_STORE_FORMAT = 1

type InputTree = Unit | Input | Sequence[InputTree] | Mapping[str, InputTree]


class UnitOutput(dict[str, Any]):
    """A loaded input. A worker passes the same object to successive units, which may memoize on its identity."""


@dataclass(frozen=True)
class Operation:
    function: Callable[..., State]
    """Takes a unit's loaded inputs and its settings as keyword arguments."""
    libraries: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def fingerprint(self) -> str:
        return hash_json([self.name, compute_fingerprint(self.function.__module__, ("numpy", *self.libraries))])


@dataclass(frozen=True, eq=False)
class Input:
    """Data from the study, stored under a hash of its content."""

    content: bytes

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True, eq=False)
class Unit:
    operation: Operation
    inputs: Mapping[str, InputTree]
    """By parameter name. The operation receives the same lists and dictionaries, with a ``UnitOutput`` at each leaf."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    files: Any = None
    """Paths to read, passed as ``files``. Not part of the key: the settings hold hashes of their content."""

    @property
    def keywords(self) -> Mapping[str, Any]:
        return {**self.settings, "files": self.files} if self.files else self.settings

    @cached_property
    def dependencies(self) -> list[Unit | Input]:
        leaves: list[Unit | Input] = []
        map_leaves(leaves.append, self.inputs)
        return leaves

    @property
    def input_keys(self) -> dict[str, Any]:
        return map_leaves(lambda dependency: dependency.key, self.inputs)

    @cached_property
    def key(self) -> str:
        return hash_json([_STORE_FORMAT, self.operation.fingerprint, self.input_keys, self.settings])


def create_input(state: State) -> Input:
    return Input(pack_state(state))


def map_leaves(function: Callable[[Any], Any], node: Any) -> Any:
    """Apply ``function`` to each leaf of nested dictionaries and lists, in order."""
    if isinstance(node, dict):
        return {name: map_leaves(function, child) for name, child in node.items()}
    return [map_leaves(function, child) for child in node] if isinstance(node, list | tuple) else function(node)


def sort_topologically(units: Iterable[Unit | Input], is_done: Callable[[str], bool] = lambda _: False) -> list[Any]:
    """List each unit and input once, after its dependencies. The traversal stops at keys that satisfy ``is_done``."""
    visited: dict[str, Unit | Input] = {}

    def visit_node(node: Unit | Input) -> None:
        if node.key not in visited and not is_done(node.key):
            for dependency in node.dependencies if isinstance(node, Unit) else ():
                visit_node(dependency)
            visited[node.key] = node

    for unit in units:
        visit_node(unit)
    return list(visited.values())
