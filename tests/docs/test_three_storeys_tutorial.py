import pytest

from tests.manual import examples


def test_the_tutorial_finds_the_papers_loss_and_draws_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [(_, text)], scope = examples("three-storeys.md"), {}
    exec(text, scope)
    assert scope["fit"].indices == pytest.approx([0.3, 0, 0], abs=0.01)
    assert (tmp_path / "three-storeys.png").stat().st_size > 10_000
