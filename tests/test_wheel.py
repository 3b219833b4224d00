from zipfile import ZipFile

from hatchling.build import build_wheel

from tests.manual import ROOT


def test_the_wheel_holds_every_file_of_both_packages(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = {
        path.relative_to(package.parent).as_posix()
        for package in (ROOT / "models/storeywatch_models", ROOT / "service/storeywatch")
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert "storeywatch/console/index.html" in files
    assert held == files
