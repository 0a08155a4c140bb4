"""Links between the manual's pages, and to the repository's files."""

import re

import pytest

from tests.conftest import ROOT
from tests.docs.manual import PAGES, prose_of


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Each link into the repository, as its file and its anchor."""
    for link in re.findall(r'(?:\]\(|src=")([^)"\s]+)', re.sub(r"`[^`\n]*`", "", prose_of(page))):
        if "://" not in link:
            file, _, anchor = link.partition("#")
            yield (page.parent / file).resolve() if file else page.resolve(), anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_its_heading(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links_of(ROOT / "README.md")}
    assert [page.name for page in ROOT.glob("docs/*.md") if page.resolve() not in listed] == []


def test_every_picture_is_shown():
    shown = {file for page in PAGES for file, _ in links_of(page)}
    pictures = (path for kind in ("png", "svg") for path in ROOT.glob(f"docs/**/*.{kind}"))
    assert [path.name for path in pictures if path.resolve() not in shown] == []
