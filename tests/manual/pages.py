"""Reads the manual's Markdown: its pages, and their code blocks, links and headings."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from tests.support.tools import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@dataclass
class CodeBlock:
    """A fenced block. `first_line` and `last_line` are those of its fences in the page."""

    language: str
    text: str
    first_line: int
    last_line: int


def page_name(page: Path) -> str:
    """Returns a page's path from the top of the checkout."""
    return str(page.relative_to(ROOT))


def _tokens(page: Path):
    return MarkdownIt().enable("table").parse(page.read_text())


def _inline_tokens(page: Path, kind: str):
    found = []
    for token in _tokens(page):
        found += [child for child in token.children or [] if child.type == kind]
    return found


def code_blocks(page: Path, *languages: str) -> list[CodeBlock]:
    """Returns a page's fenced blocks in those languages, in order."""
    blocks = []
    for token in _tokens(page):
        if token.type == "fence" and token.info in languages:
            blocks.append(CodeBlock(token.info, token.content, token.map[0] + 1, token.map[1]))
    return blocks


def code_spans(page: Path) -> list[str]:
    """Returns each piece of text that a page has between backticks."""
    return [token.content for token in _inline_tokens(page, "code_inline")]


def links(page: Path) -> list[str]:
    """Returns the target of each link and picture in a page."""
    targets = [token.attrs["href"] for token in _inline_tokens(page, "link_open")]
    return targets + [token.attrs["src"] for token in _inline_tokens(page, "image")]


def anchors(page: Path) -> set[str]:
    """Returns the anchors that GitHub gives to a page's headings."""
    tokens = _tokens(page)
    found = set()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            title = tokens[index + 1].content.lower()
            found.add(re.sub(r"[^\w\- ]", "", title).replace(" ", "-"))
    return found
