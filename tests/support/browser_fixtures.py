"""Fixtures of the browser tests, which name this module in `pytest_plugins`."""

import pytest
from browsing import Site, launch
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)


# Not for the whole session, since Playwright keeps an event loop running in this thread.
@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright):
    with launch(playwright) as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    """Open a page in a browser of its own. An uncaught error in any fails the test."""
    contexts, errors = [], []

    def open_page(**options):
        contexts.append(browser.new_context(**options))
        contexts[-1].on("weberror", lambda error: errors.append(error.error))
        page = contexts[-1].new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def site():
    """`site(study, **settings)` changes a study's file, serves it, and returns its address."""
    with Site() as served:
        yield served.start
