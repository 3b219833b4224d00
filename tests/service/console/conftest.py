import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.service.harness import Service
from tests.conftest import missing

PATIENCE_MS = 120_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        missing("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def errors():
    """What the browser logged as errors. A test that causes a refusal takes it out."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page(browser, errors):
    """At a desktop's size, in a zone that is not the server's."""
    with browser.new_context(timezone_id="Asia/Tokyo", has_touch=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", lambda line: line.type == "error" and errors.append(line.text))
        context.on("weberror", lambda error: errors.append(error.error.stack or str(error.error)))
        yield context.new_page()


@pytest.fixture(scope="session")
def running_api(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("api"), "--roles", "api") as service:
        service.db = service.database()
        yield service
    assert "Traceback" not in service.log.read_text(), service.log.read_text()


@pytest.fixture
def api(running_api):
    """A service with no workers and no buildings, whose results `stored.py` writes."""
    for each in running_api.http.get("/v1/structures").json()["structures"]:
        running_api.http.delete(f"/v1/structures/{each['id']}").raise_for_status()
    return running_api
