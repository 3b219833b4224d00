"""The reference pages list all that the product has."""

import re

from typer.main import get_command

from storeywatch.alerts.rules import RULES
from storeywatch.api.server import create_app as create_api
from storeywatch.cli.main import create_app
from storeywatch.domain.settings import Settings
from storeywatch.domain.structure import Channel, Monitor, Storey, Structure
from tests.manual import read


def first_cells(page):
    """Each piece of code in the first column of a page's tables."""
    cells = re.findall(r"^\| ([^|]*)", read(page), re.MULTILINE)
    return re.findall(r"`([^`]+)`", " ".join(cells))


def options(command):
    yield from (each for each in command.params if each.param_type_name == "option")
    for inner in getattr(command, "commands", {}).values():
        yield from options(inner)


def test_every_route_is_listed(tmp_path):
    nowhere = f"unix://{tmp_path}/no.sock"
    settings = Settings(
        instance="docs", roles=("api",), redis_url=nowhere, archive_dir=tmp_path, public_url=""
    )
    routes = {re.sub(r"\{\w+\}", "{}", path) for path in create_api(settings).openapi()["paths"]}
    listed = set()
    for cell in first_cells("api.md"):
        path = re.sub(r"\{\w+\}", "{}", cell.split()[-1].partition("?")[0])
        path = re.sub(r"^S\b", "/v1/structures/{}", path)
        if path.startswith("/"):
            listed.add(whole := path)
        elif path.startswith("…"):
            beside = {whole + path[1:], whole.rpartition("/")[0] + path[1:]}
            listed |= beside & routes or beside
    assert listed == routes


def test_every_key_of_a_structure_file_is_listed():
    parts = (Structure, Storey, Channel, Monitor)
    keys = {field.alias or key for part in parts for key, field in part.model_fields.items()}
    assert keys - set(first_cells("files.md")) == set()


def test_every_option_of_the_service_is_listed():
    known = {each.opts[0] for each in options(get_command(create_app()).commands["serve"])}
    assert {cell for cell in first_cells("service.md") if cell.startswith("--")} == known


def test_every_option_can_be_set_in_the_environment():
    unset = [each.name for each in options(get_command(create_app())) if not each.envvar]
    assert unset == ["_"], "only --version has no variable"


def test_every_kind_of_alert_is_listed():
    assert {rule.kind for rule in RULES} - set(first_cells("alerts.md")) == set()
