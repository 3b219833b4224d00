"""Every link within the manual leads somewhere."""

import re
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.manual import PAGES, ROOT


def tokens(path):
    return MarkdownIt("commonmark").enable("table").parse(path.read_text("utf-8"))


def anchors(path):
    """As GitHub makes them from headings."""
    found = tokens(path)
    titles = [found[at + 1].content for at, one in enumerate(found) if one.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(path):
    """Each link and image that names no other site, as its file and its anchor."""
    for part in (part for block in tokens(path) for part in block.children or ()):
        if (target := part.attrs.get("href") or part.attrs.get("src")) is not None:
            url = urlsplit(target)
            if not url.scheme:
                yield (path.parent / url.path if url.path else path).resolve(), url.fragment


@pytest.mark.parametrize("page", PAGES)
def test_every_link_and_anchor_resolves(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(PAGES[page])
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {file for file, _ in links(PAGES["README.md"])}
    assert set(ROOT.glob("docs/**/*.md")) - linked == set()


def test_no_two_pages_share_a_name():
    assert set(ROOT.glob("docs/**/*.md")) <= set(PAGES.values())
