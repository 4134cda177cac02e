import os
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

_PATIENCE_MS = 60_000


# Playwright keeps an event loop running in this thread, which must be gone before other tests start their own.
@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("the browser tests need Chromium on PATH")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, server):
    """A test fails if a script throws, the Content-Security-Policy blocks anything, or another site is asked."""
    with browser.new_context(base_url=server.url) as context:
        context.set_default_timeout(_PATIENCE_MS)
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda said: "Content Security Policy" in said.text and problems.append(said.text))
        page.on("request", lambda request: request.url.startswith(server.url) or problems.append(request.url))
        yield page
    assert not problems


@pytest.fixture
def visit(page, project):
    return lambda path, **query: page.goto(f"{path}?{urlencode({'project': project} | query)}")


@pytest.fixture
def log(client):
    def log_and_wait(*sessions):
        client.log(sessions)
        client.wait_until_scored()

    return log_and_wait
