"""What a person does in the console, and what must hold of every page."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 360, "height": 740}
MARKUP = '<img src="/nothing"> & "Sons"'


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def follow(scope, name):
    scope.get_by_role("link", name=name).first.click()


def confirm(page, action):
    press(page.get_by_role("dialog").last, action)
    expect(page.get_by_role("dialog")).to_have_count(0)


def visit(page, service, path="", token=None):
    page.goto(f"{service.url}/#{path}")
    page.get_by_label("Token", exact=True).fill(token or service.token)
    press(page, "Sign in")


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def take_refusals(errors, status):
    assert errors
    errors[:] = [line for line in errors if str(status) not in line]


def check_page(page):
    """It fits a phone and a desktop, shows no raw value, and passes axe's accessibility rules."""
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    assert not re.search(r"\b(undefined|null|NaN|Not loaded)\b|\[object", page.inner_text("main"))
    violations = Axe().run(page).response["violations"]
    assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == [], page.url
