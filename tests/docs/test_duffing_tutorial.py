import re

import pytest

from tests.manual import ADDRESS, Terminal, examples


@pytest.mark.slow
def test_the_tutorial_beats_the_paper_and_draws_its_result(tmp_path):
    terminal = Terminal(tmp_path, ADDRESS)
    printed = "".join(terminal.run(text, language) for language, text in examples("duffing.md"))
    assert len(re.findall(r"^case\d+\.csv", printed, re.MULTILINE)) == 89
    assert float(re.search(r"([\d.]+) at worst", printed)[1]) > 0.999
    assert (tmp_path / "duffing.png").stat().st_size > 10_000
