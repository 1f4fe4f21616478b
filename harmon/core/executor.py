"""The interface for computing units, and an implementation that needs no service."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from harmon.core.archive import pack_state, unpack_state
from harmon.core.errors import InputError
from harmon.core.units import Input, Unit, UnitOutput, map_leaves, sort_topologically


class Executor(Protocol):
    @property
    def failures(self) -> Mapping[str, str]:
        """By key, the error message of each unit that failed or that depends on one that failed."""

    def compute(self, units: Sequence[Unit]) -> None: ...

    def load(self, key: str) -> Any: ...


def find_failure(executor: Executor, units: Iterable[Unit | Input]) -> str | None:
    """Return the error message of the first of ``units`` that failed."""
    return next((executor.failures[unit.key] for unit in units if unit.key in executor.failures), None)


class SerialExecutor:
    """Computes units in this process and keeps their outputs in memory. Only an ``InputError`` counts as a failure."""

    def __init__(self) -> None:
        self.failures: dict[str, str] = {}
        self.outputs: dict[str, UnitOutput] = {}
        self.computed_operations: list[str] = []

    def compute(self, units: Sequence[Unit]) -> None:
        for node in sort_topologically(units, {*self.outputs, *self.failures}.__contains__):
            try:
                content = node.content if isinstance(node, Input) else self.run_unit(node)
                self.outputs[node.key] = UnitOutput(unpack_state(content))
            except InputError as error:
                self.failures[node.key] = str(error)

    def run_unit(self, unit: Unit) -> bytes:
        if message := find_failure(self, unit.dependencies):
            raise InputError(message)
        self.computed_operations.append(unit.operation.name)
        return pack_state(unit.operation.function(**map_leaves(self.load, unit.input_keys), **unit.keywords))

    def load(self, key: str) -> UnitOutput:
        return self.outputs[key]
