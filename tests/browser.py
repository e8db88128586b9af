"""Headless Chromium through Playwright, for the tests of pages. Without a Chromium on PATH they are skipped."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    """A browser. It keeps an event loop running in this thread, so hold it for one module of tests at most."""
    path = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not on PATH.")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=QUIET) as browser:
        yield browser


@contextmanager
def visit(browser, url):
    """The page at a URL. It must raise no error, and ask for nothing outside the URL's folder."""
    problems, folder = [], url[: url.rindex("/") + 1]

    def keep_inside(route):
        if route.request.url.startswith(folder):
            route.continue_()
        else:
            problems.append(f"asked for {route.request.url}")
            route.abort()

    with browser.new_context() as context:
        page = context.new_page()
        page.route("**/*", keep_inside)
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.goto(url)
        yield page
    assert problems == []
