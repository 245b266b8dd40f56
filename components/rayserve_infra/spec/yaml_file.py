"""A YAML file as Go's parsers read it, with the line of every value."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from rayserve_infra.findings import Finding, Location, Refusal

MAX_BYTES = 5_000_000
MAX_DEPTH = 100
MAX_VALUES = 500_000
"""Counted with every alias written out."""

_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_OLD_WORDS = {
    spelling: word in ("yes", "on")
    for word in ("yes", "on", "no", "off")
    for spelling in (word, word.title(), word.upper())
}
_LETTERS = ("y", "Y", "n", "N")
_DATE = r"\d{4}-\d\d?-\d\d?([Tt]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[+-]\d\d:\d\d)| \d\d?:\d\d?:\d\d?(\.\d+)?)?"

_SLIPS = (
    (r"[ -]*\t", "is indented with a tab, which YAML does not allow", "indent with spaces"),
    (r"[^:]*:?\xa0", "has a no-break space, as text copied from a web page may", "type a plain space in its place"),
    (r"```", "has the fence of a Markdown block", "remove the lines with ```"),
    (r".*\{\{", "is a template, not YAML", "render it first, as with `helm template`"),
)


@dataclass(slots=True)
class Node:
    value: Any
    """A scalar, a list of nodes, or a mapping of text to nodes."""
    line: int
    """In a mapping, that of the key."""
    size: int = 1
    depth: int = 0
    text_line: int | None = None
    """For a `|` block, the line on which its text starts."""

    def on_line(self, line: int) -> "Node":
        return Node(self.value, line, self.size, self.depth, self.text_line)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def line_of(self, location: Location) -> int:
        return self.nearest(location).line

    def nearest(self, location: Location) -> "Node":
        """At the last step that the file has."""
        node = self
        with suppress(LookupError, TypeError):
            for step in location:
                if isinstance(node.value, str):
                    break
                node = node.value[step]
        return node


@dataclass
class Document:
    root: Node
    altered: dict[Location, str] = field(default_factory=dict)
    """Unquoted values that do not arrive as they are written, and what becomes of each.

    For Kubernetes they are the letters `y` and `n`, which only its own parser takes for true and false.
    """


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise _unreadable(f"cannot be read: {error.strerror}", "check the path", None) from None
    if len(content) > MAX_BYTES:
        raise _unreadable(f"is over {MAX_BYTES:,} bytes", "split it", None)
    return content


def documents_in(content: bytes, for_kubernetes: bool = False) -> list[Document]:
    """Those that are not empty. Kubernetes, Helm and KubeRay read `yes` and `on` as true."""
    try:
        events = yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return _Builder(events, _OLD_WORDS if for_kubernetes else {}).documents()
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise _unreadable(f"is not text: {error.reason}", "save it as UTF-8", line) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, content) from None


def only_document(content: bytes, for_kubernetes: bool = False) -> Document:
    first, *later = documents_in(content, for_kubernetes) or [Document(Node(None, 1))]
    if later:
        raise _unreadable("has a second document, which would be ignored", "remove the `---`", later[0].root.line)
    return first


def _unreadable(message: str, help: str, line: int | None) -> Refusal:
    return Refusal(Finding("unreadable-file", (), message, help, line=line))


def _too_many(line: int) -> Refusal:
    message = f"has over {MAX_VALUES:,} values once its aliases are written out"
    return _unreadable(message, "use fewer aliases of aliases, or split it", line)


def _too_deep(line: int) -> Refusal:
    return _unreadable(f"nests deeper than {MAX_DEPTH} levels", "flatten it", line)


def _syntax_error(error: yaml.MarkedYAMLError, content: bytes) -> Refusal:
    """Never quotes the line, which may hold a secret."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "nesting depth" in str(error.problem):
        return _too_deep(line)
    is_utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    lines = content.decode("utf-16" if is_utf16 else "utf-8", "replace").split("\n")
    start = error.context_mark.line + 1 if error.context_mark else line
    for number in (line, line - 1, start):
        for pattern, message, help in _SLIPS:
            if re.match(pattern, "".join(lines[number - 1 : number])):
                return _unreadable(message, help, number)
    since = f", {error.context} from line {error.context_mark.line + 1}" if error.context and error.context_mark else ""
    help = "check the indentation, and quote text that holds ': ' or starts with a sign"
    return _unreadable(f"is not YAML: {error.problem}{since}", help, line)


def _resolved(text: str) -> object:
    """YAML 1.2, with 1.1's octals and underscores. So `yes` and `on` are text."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-." or not text.isascii() or len(text) > 400:
        return text
    digits = text.replace("_", "")
    with suppress(ValueError):
        return int(digits, 8 if re.fullmatch(r"[+-]?0[0-7]+", digits) else 0)
    if re.fullmatch(r"[+-]?(\.\d+|\d+(\.\d*)?)([eE][+-]?\d+)?", digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**53 else number  # It travels as JSON.
    return float(text.replace(".", "")) if re.fullmatch(r"[+-]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)", text) else text


def is_read_as_text(unquoted: str) -> bool:
    return (
        isinstance(_resolved(unquoted), str)
        and unquoted not in (*_OLD_WORDS, *_LETTERS)
        and not re.fullmatch(_DATE, unquoted)
    )


def as_text(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


class _Builder:
    """Works from the parser's events, so that a limit stops it before the cost is paid."""

    def __init__(self, events: Iterator[yaml.Event], more_words: dict[str, bool]) -> None:
        self._events, self._more_words = events, more_words
        self._anchors: dict[str, Node] = {}
        self._altered: dict[Location, str] = {}

    def documents(self) -> list[Document]:
        documents, size = [], 0
        for event in (event for event in self._events if isinstance(event, yaml.NodeEvent)):
            self._anchors, self._altered = {}, {}
            documents.append(Document(self._node(event, ()), self._altered))
            if (size := size + documents[-1].root.size) > MAX_VALUES:
                raise _too_many(documents[-1].root.line)
        return [document for document in documents if document.root.value is not None]

    def _node(self, event: Any, at: Location) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _unreadable(f"has no anchor `{event.anchor}` that ends above this line", "define it first", line)
            named = self._anchors[str(event.anchor)]
            node = named.on_line(line)
        elif isinstance(event, yaml.ScalarEvent):
            node = Node(self._scalar(event, at), line, text_line=line + 1 if event.style == "|" else None)
        else:
            node = Node({} if isinstance(event, yaml.MappingStartEvent) else [], line)
        if len(at) + node.depth > MAX_DEPTH:
            raise _too_deep(line)
        if isinstance(event, yaml.CollectionStartEvent):
            self._fill(node, at)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _scalar(self, event: yaml.ScalarEvent, at: Location) -> object:
        if event.tag == "tag:yaml.org,2002:str" or (event.style and not event.tag):
            return event.value
        value = self._more_words.get(event.value, _resolved(event.value))
        if self._more_words:
            self._altered |= {at: str(value)} if value in _LETTERS else {}
        elif isinstance(value, str) and re.fullmatch(_DATE, value):
            self._altered[at] = "a time in Go's spelling, with +0000 UTC at its end"
        elif isinstance(value, int) and abs(value) >= 2**53:
            self._altered[at] = "a rounded number"
        return value

    def _fill(self, node: Node, at: Location) -> None:
        merged: dict[str, Node] = {}
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            if isinstance(node.value, list):
                child = self._node(event, (*at, len(node.value)))
                node.value.append(child)
            else:
                child = self._entry(node.value, merged, event, at)
            node.size, node.depth = node.size + child.size, max(node.depth, child.depth + 1)
            if node.size > MAX_VALUES:
                raise _too_many(child.line)
        if merged:
            node.value = merged | node.value

    def _entry(self, own: dict[str, Node], merged: dict[str, Node], event: yaml.Event, at: Location) -> Node:
        key = self._node(event, (*at, "<key>"))
        if isinstance(key.value, dict | list):
            help = "put text that starts with `{` in quotes; render a template first, as with `helm template`"
            raise _unreadable("has a key that is not text", help, key.line)
        name = as_text(key.value)
        is_merge = name == "<<" and not getattr(event, "style", None)
        child = self._node(next(self._events), (*at, name))
        if is_merge:
            for source in child.value if isinstance(child.value, list) else [child]:
                if not isinstance(source.value, dict):
                    raise _unreadable("merges something that is not a mapping", "give `<<` a mapping's alias", key.line)
                merged |= source.value | merged
        elif name in own:
            message = f"has the duplicate key `{name}`, first given on line {own[name].line}"
            raise _unreadable(message, "keep one of them", key.line)
        else:
            own[name] = child.on_line(key.line)
        return child
