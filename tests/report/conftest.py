import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def visit(browser):
    """Opens a page offline, and holds that it asks for nothing and raises nothing."""
    trouble, contexts = [], []

    def opened(path, **device):
        contexts.append(browser.new_context(offline=True, **device))
        page = contexts[-1].new_page()
        page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or trouble.append(request.url))
        page.on("console", lambda message: message.type != "error" or trouble.append(message.text))
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(str(what)))
        page.goto(path.as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert trouble == []


@pytest.fixture
def show(visit, tmp_path):
    def shown(result, **gates):
        result.report(tmp_path / "report.html", **gates)
        assert (tmp_path / "report.html").stat().st_size < 10_000_000
        return visit(tmp_path / "report.html")

    return shown
