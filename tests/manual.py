"""The examples in the docs, for tests that run them."""

import re
from pathlib import Path


def examples(page):
    """Each fenced block of a page under docs/, as its language and its text."""
    text = (Path(__file__).parents[1] / "docs" / page).read_text("utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
