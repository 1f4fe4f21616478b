"""Parses a YAML file with restricted implicit typing, and records the line of each key for error messages."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import yaml

from harmon.core.errors import InputError
from harmon.io.text_files import read_text

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000
_LIMIT_MESSAGE = f"is past the limit of {MAX_DEPTH} levels, {MAX_VALUES:,} values or 1 MB, with aliases expanded."

KeyPath = Sequence[str | int]


class _SourceFloat(float):
    """A float that keeps its source text, since 1.10 may be a label."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


class _StudyLoader(yaml.SafeLoader):
    """Unlike in YAML 1.1, NO, 01 and 2020-01-01 are strings, and 1e-3 is a number."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise yaml.MarkedYAMLError(problem="tags are not supported", problem_mark=event.start_mark)
        return super().compose_node(parent, index)


_StudyLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|Null|NULL|)$"), ["~", "n", "N", ""])
_StudyLoader.add_implicit_resolver(
    "tag:yaml.org,2002:bool", re.compile(r"^(true|True|TRUE|false|False|FALSE)$"), list("tTfF")
)
_StudyLoader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"^(0|-?[1-9]\d{0,17})$"), list("-0123456789"))
_StudyLoader.add_implicit_resolver(
    "!decimal", re.compile(r"^-?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)$"), list("-.0123456789")
)
_StudyLoader.add_constructor("!decimal", lambda _, node: _SourceFloat(str(node.value)))
_StudyLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[tuple[str, ...], int] = {}
        self._value_count = self._character_count = 0
        # Text pasted from a web page or a word processor has no-break spaces, which YAML does not treat as spaces.
        text = read_text(path, MAX_BYTES).replace("\N{NO-BREAK SPACE}", " ")
        try:
            loader = _StudyLoader(text)
            root = loader.get_single_node()
            if not isinstance(root, yaml.MappingNode):
                raise InputError(f"{path}: is not a study file. It needs at least the keys cohort and grid.")
            self._index_lines(root, ())
            self.content: dict[str, Any] = loader.construct_document(root)
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise InputError(
                f"{path}{line}: is not valid YAML ({error.problem}). Indent with spaces, close every bracket, "
                "and put text that holds : # * ! or \\ in single quotes."
            ) from error
        except InputError:
            raise
        except RecursionError as error:
            raise InputError(f"{path}: {_LIMIT_MESSAGE}") from error
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            raise InputError(f"{path}: is not valid YAML ({str(error).splitlines()[0]}). Check the path.") from error

    def _index_lines(self, node: yaml.Node, key_path: tuple[str, ...]) -> None:
        self._value_count += 1
        self._character_count += len(node.value)
        if len(key_path) > MAX_DEPTH or self._value_count > MAX_VALUES or self._character_count > MAX_BYTES:
            raise InputError(f"{self.path}: {_LIMIT_MESSAGE}")
        if getattr(node, "style", None) == '"' and re.search(r"[\0-\x1f\x85\u2028\u2029\ud800-\udfff]", node.value):
            raise InputError(f"{self.locate_key(key_path)}: in double quotes, \\ starts an escape. Use single quotes.")
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._lines[*key_path, str(index)] = item.start_mark.line + 1
                self._index_lines(item, (*key_path, str(index)))
        elif isinstance(node, yaml.MappingNode):
            for key, item in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise InputError(f"{self.locate_key(key_path)}: has a list or mapping as a key. Check brackets.")
                self._index_lines(key, key_path)
                # Keys are always strings, even if they look like numbers.
                key.tag = key.tag if key.value == "<<" else "tag:yaml.org,2002:str"
                child_path, line = (*key_path, key.value), key.start_mark.line + 1
                if child_path in self._lines:
                    raise InputError(f"{self.locate_key(child_path)}: is given again on line {line}. Keep one.")
                self._lines[child_path] = line
                self._index_lines(item, child_path)

    def locate_key(self, key_path: KeyPath) -> str:
        """Format the location of ``key_path`` for a message, such as ``study.yaml, line 7, cohort.site``."""
        parts = tuple(map(str, key_path))
        line = next((self._lines[parts[:n]] for n in range(len(parts), 0, -1) if parts[:n] in self._lines), None)
        keys = ".".join(part for part in key_path if isinstance(part, str))
        return ", ".join(filter(None, [str(self.path), f"line {line}" if line else "", keys]))
