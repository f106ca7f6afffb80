"""Debian's Chromium, with no network."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright


@contextmanager
def browser():
    with sync_playwright() as playwright:
        assert shutil.which("chromium"), "install chromium"
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def opened(chromium, file, size=(1400, 900), ready=".d3-flame-graph-label:text-is('all')", **how):
    """The page must log no error, open no dialog, and ask for nothing."""
    viewport = dict(zip(("width", "height"), size, strict=True))
    with chromium.new_context(offline=True, viewport=viewport, **how) as context:
        page, faults, address = context.new_page(), [], Path(file).resolve().as_uri()
        page.on("console", lambda message: message.type == "log" or faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.goto(address)
        try:
            page.locator(ready).first.wait_for()
            yield page
        finally:
            assert faults == []
