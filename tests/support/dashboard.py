"""A lead at the dashboard, in Chromium."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.client import wait_until


def press(page, name):
    """Reaches a control with the Tab key alone, and waits for the page that it leads to."""
    for _ in range(200):
        page.keyboard.press("Tab")
        if name in page.evaluate("document.activeElement.tagName == 'BODY' ? '' : document.activeElement.innerText"):
            with page.expect_navigation():
                return page.keyboard.press("Enter")
    return pytest.fail(f"the keyboard does not reach {name}")


def visit(page, name):
    """Opens one of the project's pages, once its figures are up to date."""
    page.get_by_role("navigation", name="The project's pages").get_by_role("link", name=name).click()
    expect(page.locator("[aria-current]")).to_have_text(name)
    address = page.url
    wait_until(lambda: "being brought up to date" not in page.request.get(address).text(), seconds=120)
    page.goto(address)


def figure(page, name):
    return page.locator(".figures .card").filter(has=page.locator("dt").get_by_text(name, exact=True)).locator("b")


def outcome(page, title):
    """The report of some slow work, once it has ended."""
    report = page.get_by_role("status").filter(has_text=f"{title}:")
    expect(report.get_by_role("heading")).to_have_text(f"{title}: done", timeout=300_000)
    return report.inner_text()


def look(page, name):
    """Checks that a page fits a narrow screen. With SCREENS set to a folder, it also saves both sizes there."""
    size, folder = page.viewport_size, os.environ.get("SCREENS")
    for width in (size["width"], 360):
        page.set_viewport_size(size | {"width": width})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        if folder:
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
    page.set_viewport_size(size)
    assert "λ" not in page.content()
