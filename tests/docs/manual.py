"""Reading the manual's pages: their prose, code blocks and tables."""

import re
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
SERVER_IN_EXAMPLES = "http://127.0.0.1:8000"
FENCED = re.compile(r"^ *(```|~~~)(?P<label>.*)\n(?P<text>(?s:.*?))^ *\1$", re.MULTILINE)


class Example(NamedTuple):
    page: Path
    line: int
    label: str
    """What follows the opening fence, such as "sh" or "toml recipe"."""
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def examples_of(page):
    text = page.read_text("utf-8")
    for block in FENCED.finditer(text):
        yield Example(page, text.count("\n", 0, block.start()) + 1, block["label"].strip(), dedent(block["text"]))


EXAMPLES = [example for page in PAGES for example in examples_of(page)]


def prose_of(page):
    return FENCED.sub("", page.read_text("utf-8"))


def rows_under(page_name, *header):
    """The cells of every table on that page whose header begins with these."""
    rows = []
    for table in re.findall(r"(?:^\|.*\n)+", prose_of(ROOT / "docs" / page_name), re.MULTILINE):
        first, _, *rest = ([cell.strip() for cell in re.split(r"(?<!\\)\|", row)[1:-1]] for row in table.splitlines())
        if tuple(first[: len(header)]) == header:
            rows += rest
    assert rows, f"{page_name} has no table under {header}"
    return rows


def code_in(text):
    return re.findall(r"`([^`]+)`", text)
