"""The HTML report, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from pyspark.sql import functions as F

from spark_roc import compare, evaluate
from spark_roc._report import destination
from tests.support import SCORED, R

HOSTILE = "</script><img src=x onerror=alert(1)><a href='//a.invalid'>{{7*7}}%{x}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's page offline, and holds that it asks for nothing and raises nothing."""
    page, trouble = browser.new_context(offline=True).new_page(), []
    page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))
    page.on("console", lambda message: message.type != "error" or trouble.append(message.text))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(str(what)))

    def opened(result):
        destination.write(result._result, tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield opened
    assert trouble == []


def test_the_page_shows_the_figures_and_text_stays_text(spark, show):
    rows = spark.createDataFrame(R, SCORED).withColumns(
        {HOSTILE: F.col("score"), "team": F.lit(HOSTILE), "old": F.lit(1)}
    )
    page = show(
        compare(rows, baseline="old", score=HOSTILE, group_by="team", overall=True, at=["youden", "precision=1"])
    )
    headline = page.locator("#headline .card").nth(1)
    expect(headline).to_contain_text(HOSTILE)
    expect(headline).to_contain_text("AUC 0.7812")
    expect(headline).to_contain_text("outscores a random negative 78.1% of the time")
    expect(page.locator(".confusion").nth(1).locator("td")).to_have_text(["", "3 TP", "1 FN", "1 FP", "3 TN"])
    expect(page.locator("#operating_points")).to_contain_text("No threshold meets this rule")
    expect(page.locator("#comparison")).to_contain_text("0.281250")
    expect(page.locator(".js-plotly-plot")).to_have_count(6)
    expect(page.locator("#ranking")).to_contain_text("</script><img src…")

    page.locator("#roc .scatterlayer .trace").nth(2).locator(".point").nth(3).hover(force=True)
    for shown in ("</script><img", "threshold 0.6", "TP 3, FP 1", "FN 1, TN 3"):
        expect(page.locator("#roc .hoverlayer")).to_contain_text(shown)
    assert page.locator("img, a[href]").count() == 0

    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("html")).to_have_js_property("scrollWidth", 360)


def test_thousands_of_groups(spark, show):
    group, label = F.least(F.col("id") % 3100, F.lit(3000)), F.floor(F.col("id") / 3100) % 2
    score = F.sin("id") + label * F.when(group == 1234, -5).otherwise(1.5)
    rows = spark.range(62_000).select(group.alias("shop"), label.alias("label"), score.alias("score"))
    page = show(evaluate(rows, group_by="shop", points=20))
    names = page.locator("#ranking .ytick").all_text_contents()
    assert 20 < len(names) <= 40
    assert names[-1].strip() == "shop=1234"
    assert "shop=3000" in map(str.strip, names)
    expect(page.locator("#groups")).to_contain_text(f"{3001 - len(names):,} more are left out")


def test_a_result_without_an_auc_still_has_a_page(spark, show):
    page = show(evaluate(spark.createDataFrame([(0.5, 0)], SCORED), at="youden"))
    expect(page.locator("#headline")).to_contain_text("only one class")
