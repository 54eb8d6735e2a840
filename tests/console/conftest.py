import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from support.repos import JUMAR

# A refused form, and a page whose console has stopped or was restarted.
EXPECTED = re.compile(r"status of 40[39]|net::ERR_(CONNECTION|EMPTY)")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
def console():
    """Starts `jumar console` in a folder, and gives its URL. `console.processes` lists those started."""
    with ExitStack() as running:

        def start(folder, *flags):
            command = [JUMAR, "console", "--no-open", *flags]
            process = running.enter_context(
                subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
            )
            running.callback(process.terminate)
            start.processes.append(process)
            return process.stdout.readline().strip()

        start.processes = []
        yield start


@pytest.fixture(scope="module")  # no wider, since Playwright's event loop runs for as long
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        resolver = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE, resolver])


@pytest.fixture
def page(browser):
    """Fails the test if the page logs an error, as it does for anything that its security policy blocks."""
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", errors.append)
        page.on(
            "console",
            lambda said: said.type == "error" and not EXPECTED.search(said.text) and errors.append(said.text),
        )
        yield page
    assert errors == []
