"""The README and the pages under docs/, taken apart."""

import re
from dataclasses import dataclass
from pathlib import Path

from tests.builders import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    language: str
    code: str


BLOCKS = [Block(page.name, *found) for page in PAGES for found in _FENCE.findall(page.read_text())]


def blocks(page: str, language: str) -> list[str]:
    return [block.code for block in BLOCKS if (block.page, block.language) == (page, language)]


def prose(page: Path) -> str:
    return _FENCE.sub("", page.read_text())


def code_spans(page: Path) -> list[str]:
    return re.findall(r"`([^`]+)`", prose(page))


def relative_links(page: Path) -> list[str]:
    return re.findall(r"\]\((?!https?://)([^)]+)\)", prose(page))


def anchors(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
