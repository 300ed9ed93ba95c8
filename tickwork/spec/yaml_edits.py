"""Changing the data of a YAML text, and leaving every character that need not change.

ruamel's own round trip writes the whole text anew, with its own indentation and spacing. It also
hangs each comment on the item before it, so that to remove one item takes the next one's comment.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise, zip_longest
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from tickwork.common import json_numbers
from tickwork.spec.yaml_text import (
    Alias,
    Document,
    YamlError,
    is_merge,
    merge_sources,
    resolve,
    write,
    write_inline,
)

_GONE = object()
_UP_TO_DASH = re.compile(r"(?:\s|#.*|[&!]\S*)*+")
_COLON = re.compile(r"(\s*:)?")


class NotRewritable(ValueError):
    pass


def rewrite(text: str, items: list[Any], read: Callable[[str], Document]) -> str:
    """The text of a list, or an empty one, changed so that `read` gives these items.

    An alias or a merge stays for as long as it gives the right value, and is then written out.
    `text` ends in a line break.
    """
    document = read(text)
    if isinstance(root := document.root, SequenceNode):
        result = _Rewriter(text).whole(root, document.data, items)
    else:
        result = text.lstrip("\n") + write(items)
    try:
        if _as_spelled(read(result).data or []) == _as_spelled(items):
            return result
    except YamlError:
        pass
    raise NotRewritable("The way in which this part is written allows the change only in the text.")


def _as_spelled(data: object) -> object:
    """Whether `1.10` is a number or text is for the reader to say."""
    if isinstance(data, dict):
        return {key: _as_spelled(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_as_spelled(item) for item in data]
    return data or "" if isinstance(data, str | None) else json_numbers.dumps(data, repr)


def _is_same(one: object, other: object) -> bool:
    """Python takes True for 1, and NaN for another number than itself."""
    return json_numbers.dumps(one, repr) == json_numbers.dumps(other, repr)


@dataclass(frozen=True)
class _Entry:
    """Where an item of a list, or a pair of a mapping, is written."""

    key: Node | None
    value: Node
    start: int
    value_start: int
    value_end: int
    end: int  # In a block, the end of its last line, with the comment there.


# An entry with its new text. A new one has no entry, and one that is removed has no text.
_Part = tuple[_Entry | None, str | None]


class _Rewriter:
    """Goes through the nodes in order, so it meets each anchor before its aliases."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._changed_anchors: dict[int, object] = {}

    def whole(self, root: SequenceNode, old: list[Any], new: list[Any]) -> str:
        edited = self._joined(root, self._items(root, old, new))
        return self._source[: root.start_mark.index] + edited + self._source[self._end(root) :]

    def _edited(self, node: Node, old: Any, new: Any) -> str | None:
        """None if it must be written afresh."""
        if isinstance(node, Alias):
            given = self._changed_anchors.get(id(node.target), old)
            return self._text(node) if _is_same(given, new) else None
        if node.anchor and not _is_same(old, new):
            self._changed_anchors[id(node)] = new
        if isinstance(node, MappingNode) and isinstance(new, dict) and (new or node.flow_style):
            return self._joined(node, self._pairs(node, old, new))
        if isinstance(node, SequenceNode) and isinstance(new, list) and (new or node.flow_style):
            return self._joined(node, self._items(node, old, new))
        return self._text(node) if _is_same(old, new) else None

    def _items(self, node: SequenceNode, old: list[Any], new: list[Any]) -> Iterator[_Part]:
        entries = self._entries(node)
        matcher = SequenceMatcher(None, _identities(old), _identities(new), autojunk=False)
        for _, i, i_end, j, j_end in matcher.get_opcodes():
            for was, now in zip_longest(range(i, i_end), range(j, j_end)):
                if was is None:
                    yield None, self._fresh(node, None, "", new[now])
                elif now is None:
                    yield self._removed(entries[was])
                else:
                    yield entries[was], self._entry(node, entries[was], old[was], new[now])

    def _pairs(
        self, node: MappingNode, old: dict[str, Any], new: dict[str, Any]
    ) -> Iterator[_Part]:
        entries = self._entries(node)
        own = {resolve(key).value for key, _ in node.value if not is_merge(key)}
        merged = self._merged(node, old)
        keeps_merge = merged is not None and merged.keys() <= new.keys()
        given = merged if merged and keeps_merge else {}
        added = [k for k in new if k not in own and not _is_same(given.get(k, _GONE), new[k])]
        for (key, _), entry in zip(node.value, entries, strict=True):
            if is_merge(key):
                text = self._source[entry.start : entry.end]
                yield (entry, text) if keeps_merge else self._removed(entry)
            elif (name := resolve(key).value) in new:
                yield entry, self._entry(node, entry, old.get(name), new[name])
            elif renamed := [k for k in added if _is_same(old.get(name), new[k])]:
                added.remove(renamed[0])
                text = self._entry(node, entry, old.get(name), new[renamed[0]])
                yield entry, _key_like(key, renamed[0]) + text.removeprefix(self._text(key))
            else:
                yield self._removed(entry)
        for name in added:
            yield None, self._fresh(node, None, write_inline(name), new[name])

    def _merged(self, node: Node, old: dict[str, Any]) -> dict[str, Any] | None:
        """What its `<<` now gives; None if an anchor that it names has gone."""
        fields: dict[str, Any] = {}
        for source in _sources_of(node):
            as_before = {name: old.get(name) for name in _keys_of(source)}
            if not isinstance(given := self._changed_anchors.get(id(source), as_before), dict):
                return None
            fields = given | fields
        return fields

    def _removed(self, entry: _Entry) -> _Part:
        self._forget(entry.value)
        return entry, None

    def _forget(self, node: Node) -> None:
        self._changed_anchors[id(node)] = _GONE
        if isinstance(node, MappingNode | SequenceNode):
            for child in node.value:
                self._forget(child[1] if isinstance(node, MappingNode) else child)

    def _entry(self, parent: Node, entry: _Entry, old: Any, new: Any) -> str:
        if (value := self._edited(entry.value, old, new)) is None:
            self._forget(entry.value)
            return self._fresh(parent, entry, self._text(entry.key) if entry.key else "", new)
        source = self._source
        return source[entry.start : entry.value_start] + value + source[entry.value_end : entry.end]

    def _fresh(self, parent: Any, replaced: _Entry | None, key: str, value: Any) -> str:
        """An entry written anew, with the quotes, anchor and comment of the one it replaces."""
        was = replaced.value if replaced else None
        head = f"{key}:" if key else "" if parent.flow_style else "-"
        if isinstance(was, ScalarNode) and was.anchor and not isinstance(value, dict | list):
            self._changed_anchors[id(was)] = value
            head += f" &{was.anchor}"
        if parent.flow_style:
            return f"{head} {_quoted_like(was, value) or write_inline(value)}".lstrip()
        if quoted := _quoted_like(was, value):
            rest = f" {quoted}"
        elif key or not isinstance(value, dict | list):
            rest = write({"k": value}).removeprefix("k:").removesuffix("\n")
        elif getattr(parent.value[-1], "flow_style", False):
            rest = f" {write_inline(value)}"
        else:
            rest = " " + _indented(write(value).removesuffix("\n"), 2)
        first, line_break, others = _indented(rest, self._column(parent)).partition("\n")
        return head + first + (self._comment(replaced) if replaced else "") + line_break + others

    def _comment(self, entry: _Entry) -> str:
        if not _is_block(entry.value):
            return self._source[entry.value_end : entry.end]
        start = self._end(entry.key) if entry.key else entry.start
        found = re.search(r"[ \t]+#.*", self._source[start : self._line_end(start)])
        return found[0] if found and entry.key else ""

    def _joined(self, node: Any, parts: Iterator[_Part]) -> str:
        entries, source = self._entries(node), self._source
        end = self._end(node)
        opening = source[node.start_mark.index : entries[0].start if entries else end - 1]
        gaps = [source[one.end : other.start] for one, other in pairwise(entries)]
        if node.flow_style:
            closing = source[entries[-1].end if entries else end - 1 : end]
            return opening + _in_flow(parts, dict(zip(entries, gaps, strict=False)), closing)
        line = "\n" + " " * self._column(node)
        before = dict(zip(entries, [line, *gaps], strict=True))
        usual = "\n" + line if gaps and all(gap.startswith("\n\n") for gap in gaps) else line
        text = ""
        for entry, written in parts:
            gap = before[entry] if entry else usual
            if written is not None:
                text += gap + written
            elif "#" in gap:  # It may speak of more than this entry.
                text += gap.rpartition("\n")[0]
        return opening + text.lstrip()

    def _entries(self, node: Any) -> list[_Entry]:
        entries: list[_Entry] = []
        for child in node.value:
            key, value = child if isinstance(node, MappingNode) else (None, child)
            value_start, value_end = value.start_mark.index, self._end(value)
            if key and value_start == value_end:  # ruamel puts an empty value at the next token.
                value_start = value_end = self._past(_COLON, self._end(key))
            if key or node.flow_style:
                start = (key or value).start_mark.index
            else:
                previous = entries[-1].end if entries else node.start_mark.index
                start = self._past(_UP_TO_DASH, previous)
            end = value_end if node.flow_style else self._line_end(value_end)
            entries.append(_Entry(key, value, start, value_start, value_end, end))
        return entries

    def _end(self, node: Node) -> int:
        """The marks of a block reach to the next token, past blank lines and comments."""
        if not _is_block(node):
            return int(node.end_mark.index)
        if isinstance(node, ScalarNode):
            return len(self._source[: node.end_mark.index].rstrip())
        return self._entries(node)[-1].end

    def _column(self, block: Node) -> int:
        if isinstance(block, MappingNode):
            return int(block.value[0][0].start_mark.column)
        dash = self._past(_UP_TO_DASH, block.start_mark.index)
        return dash - self._source.rfind("\n", 0, dash) - 1

    def _text(self, node: Node) -> str:
        return self._source[node.start_mark.index : self._end(node)]

    def _line_end(self, position: int) -> int:
        return self._source.index("\n", position)

    def _past(self, pattern: re.Pattern[str], position: int) -> int:
        found = pattern.match(self._source, position)
        return found.end() if found else position


def _in_flow(parts: Iterator[_Part], gap_after: dict[_Entry, str], closing: str) -> str:
    usual = next((gap for gap in gap_after.values() if "#" not in gap), ", ")
    text = gap = ""
    for entry, written in parts:
        if written is not None:
            text += gap + written
            gap = gap_after.get(entry, usual) if entry else usual
    if "#" in gap or not text:
        return text + gap + closing.lstrip(", ")
    return text + closing


def _identities(items: list[Any]) -> list[str]:
    """A mapping that has a name is the same item after its other fields have changed."""
    return [json.dumps(i.get("name", i) if isinstance(i, dict) else i) for i in items]


def _sources_of(mapping: Node) -> list[Node]:
    return [each for key, value in mapping.value if is_merge(key) for each in merge_sources(value)]


def _keys_of(mapping: Node) -> list[str]:
    own = [resolve(key).value for key, _ in mapping.value if not is_merge(key)]
    return [*(key for source in _sources_of(mapping) for key in _keys_of(source)), *own]


def _is_block(node: Node) -> bool:
    if isinstance(node, MappingNode | SequenceNode):
        return not node.flow_style
    return isinstance(node, ScalarNode) and node.style in ("|", ">")


def _key_like(key: Node, name: str) -> str:
    return _quoted_like(key, name) or write_inline(name)


def _quoted_like(node: Node | None, value: object) -> str:
    """The value in the quotes that the node has. Empty if it has none, or if they would not do."""
    if not (isinstance(node, ScalarNode) and isinstance(value, str) and value.isprintable()):
        return ""
    if node.style == "'":
        return "'{}'".format(value.replace("'", "''"))
    return json.dumps(value, ensure_ascii=False) if node.style == '"' else ""


def _indented(text: str, columns: int) -> str:
    """All lines but the first."""
    return re.sub(r"\n(?=.)", "\n" + " " * columns, text)
