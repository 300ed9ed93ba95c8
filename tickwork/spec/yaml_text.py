"""YAML 1.2 as people type it, read into what JSON can hold, with the line of every value."""

import io
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLWarning
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import SafeRepresenter

from tickwork.common import decoding
from tickwork.common.json_numbers import Spelled

MAX_CHARACTERS = 2 * 1024 * 1024
MAX_NESTING = 50
# What aliases may add to a document, so that a few lines cannot grow to gigabytes.
MAX_ALIASED_VALUES = 100_000
MAX_ALIASED_CHARACTERS = 8 * 1024 * 1024
MAX_DIGITS = 100

TOO_LONG = f"Use at most {MAX_CHARACTERS:,} characters."
_TAG = "tag:yaml.org,2002:"
_TOO_DEEP = f"Nest at most {MAX_NESTING} levels deep."
# A value that YAML does not take for text: `*/5 * * * *`, `@daily`, `[ -f x ] && y`.
_SPECIAL_START = re.compile(r"^[ -]*(?:[\w.-]+: +)?([*@`%]|[\[{](?=.*[\]}] *[^\s#,\]}]))")
# YAML 1.1, which many other tools read, takes these for booleans and numbers.
_OLD_NON_TEXT = re.compile(r"y|n|yes|no|on|off|[-+]?[0-9_]+(:[0-9_.]+)+", re.IGNORECASE)

Path = tuple[str | int, ...]


class YamlError(ValueError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"Line {line}: {problem}")
        self.line, self.problem = line, problem


class Alias(Node):
    """ruamel gives the anchored node itself, which does not tell where the alias is written."""

    def __init__(self, target: Node, event: AliasEvent) -> None:
        super().__init__(None, None, event.start_mark, event.end_mark)
        self.target = target


def resolve(node: Node) -> Node:
    return node.target if isinstance(node, Alias) else node


def is_merge(key: Node) -> bool:
    return bool(resolve(key).tag == _TAG + "merge")


def merge_sources(node: Node) -> list[Node]:
    """What the value of a `<<` names."""
    node = resolve(node)
    return [resolve(each) for each in node.value] if isinstance(node, SequenceNode) else [node]


class _Composer(Composer):
    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        node = super().compose_node(parent, index)
        return Alias(node, event) if isinstance(event, AliasEvent) else node


@dataclass(frozen=True)
class Document:
    data: Any
    lines: dict[Path, int]
    spellings: dict[Path, str] = field(default_factory=dict)  # Of the values that are not text.
    root: Node | None = None

    def line_of(self, *path: str | int) -> int:
        """Where a value is written; for one that was left out, where its container is."""
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path, 1)


def read(source: str | bytes) -> Document:
    """Raises `YamlError`. Keys and dates stay text, and an empty document is None."""
    text = _decoded(source) if isinstance(source, bytes) else source
    if len(text) > MAX_CHARACTERS:
        raise YamlError(1, TOO_LONG)
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _Composer
    root = _compose(yaml, text)
    builder = _Builder(yaml, text)
    data = builder.build(root, ()) if root else None
    return Document(data, builder.lines, builder.spellings, root)


def _decoded(source: bytes) -> str:
    """Not left to the parser: our messages need the text, and its own name no line."""
    try:
        return decoding.decode(source)
    except decoding.NotText as error:
        raise YamlError(error.line, "This is not UTF-8 text. Save the file as UTF-8.") from None


def _compose(yaml: YAML, text: str) -> Node | None:
    if directive := re.search(r"^\ufeff?%YAML[ \t]+(?!1\.2\b)\S", text, re.MULTILINE):
        raise YamlError(_line_at(text, directive.start()), "Only YAML 1.2 is read.")
    yaml.max_depth = MAX_NESTING
    try:
        with warnings.catch_warnings(action="ignore", category=YAMLWarning):
            root: Node | None = yaml.compose(text)
    except MaxDepthExceededError as error:
        raise YamlError(error.problem_mark.line + 1, _TOO_DEEP) from None
    except MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except ReaderError as error:
        problem = f"YAML cannot hold the character U+{error.character:04X}."
        raise YamlError(_line_at(text, error.position), problem) from None
    except (ValueError, OverflowError):
        raise YamlError(yaml.reader.line + 1, "This escape names no character.") from None
    return root


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _syntax_error(error: MarkedYAMLError, text: str) -> YamlError:
    mark, problem = error.problem_mark, str(error.problem)[:200]
    # What was never closed is noticed only at the end, far from the mistake.
    if error.context_mark and (mark.index >= len(text) or "expected ':'" in problem):
        mark = error.context_mark
    if blank := re.search(r"(?m)(^ *-?|\w:)\xa0", text):
        return YamlError(_line_at(text, blank.start()), "Replace the no-break space with a space.")
    line = text.split("\n")[min(mark.line, text.count("\n"))]
    if "'\\t'" in problem:
        problem = "indent with spaces, not tabs"
    elif line.startswith("```"):
        problem = "take out the lines of ``` that Markdown puts around it"
    elif sign := _SPECIAL_START.search(line):
        problem = f"put text that starts with {sign[1]} in quotes"
        if "undefined alias" in str(error.problem) and re.search(r"\*\w", line):
            problem = "no anchor of this name comes before. If it is text, put it in quotes"
    elif "mapping values are not allowed" in problem:
        problem = "check the indentation, and put text that holds ': ' in quotes"
    elif error.context:
        problem = f"{error.context}, {problem}"
    return YamlError(
        min(mark.line + 1, _line_at(text, len(text.rstrip()))), f"Not YAML: {problem}."
    )


def _refusal(node: Node, problem: str) -> YamlError:
    return YamlError(node.start_mark.line + 1, problem)


class _Builder:
    """Makes plain data of a tree of nodes. Each alias becomes a copy."""

    def __init__(self, yaml: YAML, text: str) -> None:
        self._source = text
        self.lines: dict[Path, int] = {}
        self.spellings: dict[Path, str] = {}
        self._constructor = yaml.constructor
        self._seen: set[int] = set()
        self._aliased_values = self._aliased_characters = 0

    def build(self, node: Node, path: Path, depth: int = 1) -> Any:
        node = resolve(node)
        self._admit(node, depth)
        self.lines.setdefault(path, node.start_mark.line + 1)
        # YAML takes the `!` of `! grep x` for a tag, and drops it.
        if self._source.startswith(("! ", "!\t"), node.start_mark.index):
            raise _refusal(node, "Put text that starts with ! in quotes.")
        kind = str(node.tag).removeprefix(_TAG)
        if isinstance(node, MappingNode) and kind == "map":
            return self._mapping(node, path, depth)
        if isinstance(node, SequenceNode) and kind == "seq":
            return [self.build(item, (*path, n), depth + 1) for n, item in enumerate(node.value)]
        if isinstance(node, ScalarNode) and kind in ("str", "timestamp", "value", "merge"):
            return _text(node)
        if isinstance(node, ScalarNode) and kind in ("null", "bool", "int", "float"):
            self.spellings.setdefault(path, node.value)
            return self._scalar(node, kind)
        raise _refusal(node, f"The tag {kind[:40]} is not read. If this is text, put it in quotes.")

    def _admit(self, node: Node, depth: int) -> None:
        if depth > MAX_NESTING:
            raise _refusal(node, f"{_TOO_DEEP} An alias cannot be part of its own anchor.")
        if id(node) in self._seen:
            self._aliased_values += 1
            self._aliased_characters += len(node.value)
        self._seen.add(id(node))
        if (
            self._aliased_values > MAX_ALIASED_VALUES
            or self._aliased_characters > MAX_ALIASED_CHARACTERS
        ):
            raise _refusal(node, "The aliases repeat too much. Use fewer, or smaller anchors.")

    def _mapping(self, node: MappingNode, path: Path, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        first_lines: dict[str, int] = {}
        merged = None
        for written, value in node.value:
            key = resolve(written)
            if not isinstance(key, ScalarNode):
                raise _refusal(key, "A key must be text. Put text that starts with { in quotes.")
            self._admit(key, depth)
            if (name := _text(key)) in first_lines:
                raise _refusal(key, f"{name[:40]!r} is given on line {first_lines[name]} too.")
            first_lines[name] = key.start_mark.line + 1
            if is_merge(key):
                merged = value
            else:
                self.lines.setdefault((*path, name), first_lines[name])
                own[name] = self.build(value, (*path, name), depth + 1)
        return self._merged(merged, path, depth) | own if merged else own

    def _merged(self, node: Node, path: Path, depth: int) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for source in merge_sources(node):
            if not isinstance(source, MappingNode):
                raise _refusal(source, "Only mappings can be merged with <<.")
            fields = self.build(source, path, depth + 1) | fields
        return fields

    def _scalar(self, node: ScalarNode, kind: str) -> Any:
        if len(node.value) > MAX_DIGITS:
            raise _refusal(node, "This number is too long. If it is text, put it in quotes.")
        try:
            return getattr(self._constructor, f"construct_yaml_{kind}")(node)
        except (ValueError, LookupError):
            raise _refusal(node, f"This is no {kind}. If it is text, put it in quotes.") from None


def _text(node: ScalarNode) -> str:
    try:
        # JSON, which is YAML too, escapes an emoji as a surrogate pair.
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise _refusal(node, "This text holds half of a surrogate pair.") from None


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> Any:
        lines = text.split("\n")
        style = None
        # Scripts often hold tabs, which a block can.
        if not all(line.replace("\t", "" if lines[1:] else "\t").isprintable() for line in lines):
            style = '"'
        elif len(lines) > 1:
            is_block = text[0] not in " \t\n" and not text.endswith("\n\n")
            style = "|" if is_block else '"'
        elif _OLD_NON_TEXT.fullmatch(text):
            style = "'"
        return self.represent_scalar(_TAG + "str", text, style=style)

    def items(self, items: list[Any]) -> Any:
        are_words = all(re.fullmatch(r"[\w.-]{1,40}", str(item)) for item in items)
        return self.represent_sequence(_TAG + "seq", items, flow_style=are_words)

    def number(self, number: Spelled) -> Any:
        return self.represent_scalar(_TAG + "float", number.text)


_Representer.add_representer(str, _Representer.text)
_Representer.add_representer(list, _Representer.items)
_Representer.add_representer(Spelled, _Representer.number)


def write(data: list[Any] | dict[str, Any]) -> str:
    """Text that `read` turns into the same data."""
    return _dump(data, is_flow=False)


def write_inline(value: object) -> str:
    """On one line, in a form that may stand anywhere, also between brackets."""
    return _dump({"k": value}, is_flow=True).removeprefix("{k: ").removesuffix("}\n")


def _dump(data: object, *, is_flow: bool) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.default_flow_style = is_flow
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = MAX_CHARACTERS
    text = io.StringIO()
    yaml.dump(data, text)
    return text.getvalue()
