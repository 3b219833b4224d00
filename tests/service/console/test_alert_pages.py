"""Alerts, silences and receivers in the browser."""

import re
import time
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from benchmarks.service.harness import Receiver
from tests.alerts.notifier import Notifier
from tests.service.console.browsing import check_page, confirm, press, region, visit


@pytest.fixture
def predictor(api):
    """Raises alerts in a service that has no workers."""
    return Notifier(api.db, SimpleNamespace(public_url=api.url), api.http)


def test_an_acknowledgement_that_worse_news_overtook_asks_again(page, api, predictor):
    id = predictor.fire("overtaken", "event")
    visit(page, api, f"/structures/overtaken/alerts/{id}")
    press(page, "Acknowledge")
    predictor.fire("overtaken", "event", "Storey 2 has lost 60%", news="worse")
    dialog = page.get_by_role("dialog")
    press(dialog, "Acknowledge")
    expect(dialog).to_contain_text(re.compile("lost 60%.*Not acknowledged"))
    assert predictor.alert("overtaken", "event")["acknowledged"] is None
    confirm(page, "Acknowledge")
    assert predictor.alert("overtaken", "event")["acknowledged"]

    api.http.delete(predictor.silence("overtaken", 600))
    steps = "Got worse.*Earlier news acknowledged.*Acknowledged by.*Silenced by.*Silence ended by"
    expect(region(page, "Timeline")).to_contain_text(re.compile(steps))
    check_page(page)


def test_each_silence_is_shown_and_only_held_alerts_are_called_unsent(page, api, predictor):
    predictor.fire("hushed", summary="Sent before")
    predictor.silence("hushed", 600, kinds=["damage"])
    predictor.silence("hushed", 86_400, kinds=["sensor"])
    predictor.fire("hushed", "sensor", "Held back")
    now = time.time()
    predictor.incidents["hushed"].fire("drift", "drift", "critical", 1.6e9, now, summary="Late")
    predictor.commit("hushed")
    visit(page, api, "/alerts")
    rows = ["Late.*Raised .*for samples of .* 2020", "Held back.*Not sent", "Sent before.*Further"]
    expect(region(page, "Newest first").get_by_role("listitem")).to_have_text(
        [re.compile(row) for row in rows]
    )
    check_page(page)
    page.goto(f"{api.url}/#/structures/hushed")
    expect(page.get_by_role("link", name="Silenced until")).to_have_text(
        re.compile(r"Silenced until [^.]*: [^,]*\. Silenced until")
    )


def test_a_receivers_own_test_shows_why_it_failed(page, api, predictor):
    with Receiver() as receiver:
        predictor.receiver("tried", f"{receiver.url}/hook")
        receiver.status = 403
        visit(page, api, "/settings")
        press(region(page, "Receivers").get_by_role("row").filter(has_text="tried"), "Test")
        press(page.get_by_role("dialog"), "Send")
        expect(page.get_by_role("dialog")).to_contain_text("Not delivered to tried: HTTP 403")
        receiver.status = 204
        confirm(page, "Send")
        expect(region(page, "Delivery log")).to_contain_text("Delivered")
        check_page(page)
    api.http.delete("/v1/receivers/tried").raise_for_status()
