"""The manual's pages and examples, for tests that check and run them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*/*.md"), key=lambda path: path.name)]
}
"""Each page by its file's name, which no other page has."""
RELEASED = ROOT / "tests/released/manual-d65d6e9.md"
"""The examples of the last release's manual, which can be read like a page."""
ADDRESS = "http://127.0.0.1:8000"
"""Where the manual has the service."""


def read(page):
    return PAGES.get(page, page).read_text("utf-8")


def examples(page):
    """Each fenced block of a page under docs/, as its language and its text."""
    return re.findall(r"^```(\w+)\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)


def example(page, words):
    """The one block of a page that holds these words."""
    [text] = [text for _, text in examples(page) if words in text]
    return text


def commands(page):
    """Each command of a page's shell blocks, as its words."""
    for text in (text for language, text in examples(page) if language == "sh"):
        pending = ""
        for line in text.replace("\\\n", "").splitlines():
            try:
                words, pending = shlex.split(pending + line, comments=True), ""
            except ValueError:  # A quotation runs on to the next line.
                pending += line
                continue
            if words:
                yield words


class Terminal:
    """Runs blocks in a folder, with a test's own service in place of the manual's."""

    def __init__(self, folder, url, **variables):
        self.folder, self.url = folder, url
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("STOREYWATCH_")}
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.environment |= {"PATH": path, "STOREYWATCH_URL": url, **variables}

    def start(self, block, language="sh", **options):
        runner = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}[language]
        command = [*runner, block.replace(ADDRESS, self.url)]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **options)

    def run(self, block, language="sh"):
        """What the block prints. It must succeed."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with self.start(block, language, text=True, **pipes) as process:
            out, err = process.communicate()
        assert process.returncode == 0, block + out + err
        return out
