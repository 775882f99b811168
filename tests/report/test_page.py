"""What the page says, in headless Chromium, against the result's tables."""

from datetime import date
from statistics import median

import pandas as pd
import pytest
from playwright.sync_api import expect
from pyspark.sql import functions as F

from spark_roc import compare, evaluate, load
from spark_roc.__main__ import main
from tests.support import FLIGHTS, ROOT, SCORED, R, by, one_by

HOSTILE = "</script><img src=x onerror=alert(1)><a href='//a.invalid'>{{7*7}}%{x}"
FLOWN = {"label": "late", "invalid": "drop"}


def sections(page):
    return page.locator("section").evaluate_all("all => all.map(each => each.id)")


def cells(rows):
    return rows.evaluate_all("all => all.map(row => [...row.children].map(cell => cell.textContent))")


def drawn(chart):
    return chart.evaluate("chart => chart.data")


def assert_reading(root, point):
    counts = [f"{count:,.0f}" for count in (point.tp, point.fn, point.fp, point.tn)]
    expect(root.locator(".confusion td")).to_have_text(counts)
    expected = [
        [f"{point[rate]:.4f}", f"{point[f'{rate}_ci_low']:.4f} to {point[f'{rate}_ci_high']:.4f}"]
        for rate in ("tpr", "fpr", "precision")
    ]
    assert [row[1:] for row in cells(root.locator(".rates tbody tr"))[:3]] == expected


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights")
    flags = "--label late --baseline linear --score boosted --invalid drop --group-by carrier --overall --probability"
    flags += " --within tailnum --max-fpr 0.1 --at fpr=0.1 alert_rate=0.05 threshold=0.3 --tag model=v7"
    paths = [f"--input={FLIGHTS}", f"--output={folder}/result", f"--report={folder}/page.html"]
    main(["compare", *flags.split(), "--where=origin IS NOT NULL", *paths])
    return folder


@pytest.fixture(scope="module")
def flights(spark, folder):
    return load(spark, folder / "result")


@pytest.fixture
def page(visit, folder):
    return visit(folder / "page.html")


def test_what_it_is_how_good_and_which_wins(page, flights):
    assert sections(page) == ["winner", "about", "quality", "threshold", "groups", "bands"]
    facts, unlabelled = dict(cells(page.locator("#about dl > div"))), pd.read_parquet(FLIGHTS)["late"].isna().sum()
    assert (facts["Data"], facts["Filter"], facts["Tags"]) == (str(FLIGHTS), "origin IS NOT NULL", "model: v7")
    assert facts["Dropped"].endswith(f": {unlabelled} had no label")
    assert facts["Label"].startswith("“late”; positive means 1")

    tests, pooled = one_by(flights.comparison, "carrier"), one_by(flights.summary.where("is_overall"), "score_column")
    test, row = tests[None], pooled["boosted"]
    expect(page.locator("#in-short dd").first).to_contain_text(
        f"boosted, overall beats the baseline “linear”: AUC {test.auc:.4f} against {test.baseline_auc:.4f}"
    )
    listed = {name: rest for name, *rest in cells(page.locator("#winner tbody tr"))}
    assert len(listed) == len(tests)
    assert (listed["boosted, carrier=UA"][1], listed["boosted, carrier=HA"][3]) == (
        f"{tests['UA'].difference:.6f}",
        "too few to judge",
    )
    card = page.locator("#quality .card").nth(1)
    for said in (f"{row.auc_ci_low:.4f} to {row.auc_ci_high:.4f}", f"{row.ks:.4f} the widest gap", "rate of 10%"):
        expect(card).to_contain_text(said)


def test_a_threshold_can_be_typed_or_slid(page, flights):
    tool = page.locator("#threshold")
    tool.get_by_label("Curve").select_option("boosted, overall")
    rules = one_by(flights.operating_points.where("is_overall AND score_column = 'boosted'"), "rule")
    for kind, typed, rule in (
        ("fpr", "10%", "fpr=0.1"),
        ("alert_rate", "0.05", "alert_rate=0.05"),
        ("threshold", "0.3", "threshold=0.3"),
    ):
        tool.get_by_label("Choose by").select_option(kind)
        tool.get_by_label("Value").fill(typed)
        assert_reading(tool, rules[rule])
    tool.get_by_label("Value").fill("high")
    expect(tool).to_contain_text("Type a number")

    slider = tool.get_by_label("Or slide")
    slider.press("Home")
    slider.press("ArrowRight")
    expect(tool.locator(".caution")).to_contain_text("too few to trust the precision")


def test_a_group_is_found_sorted_and_opened_by_keyboard(page, flights):
    groups, rows = page.locator("#groups"), page.locator("#groups .curves > tbody > tr")
    summary = flights.summary.where("NOT is_overall").collect()
    judged = [row for row in summary if min(row.positives, row.negatives) >= 50]
    groups.get_by_role("button", name="AUC", exact=True).press("Enter")
    groups.get_by_role("button", name="AUC").first.press("Enter")
    best = max(judged, key=lambda row: row.auc)
    assert cells(rows)[0][:2] == [f"{best.score_column}, carrier={best.carrier}", f"{best.auc:.4f}"]

    for score, own in by(flights.summary.where("NOT is_overall"), "score_column").items():
        weakest = min((row for row in own if row in judged), key=lambda row: row.auc_ci_high)
        expect(groups).to_contain_text(f"{score} is most clearly weak in carrier={weakest.carrier}")
        aucs = [row.auc for row in own if row.auc is not None]
        expect(groups).to_contain_text(
            f"For {score}, over all {len(aucs)} that have an AUC, the median is {median(aucs):.4f}"
        )
    groups.get_by_role("button", name="Show more").press("Enter")
    expect(rows.nth(20).get_by_role("button")).to_be_focused()

    groups.get_by_label("Find").fill("e")
    expect(rows).to_have_count(len(summary))
    groups.get_by_label("Find").fill("boosted ua")
    expect(rows).to_have_count(1)
    rows.get_by_role("button").focus()
    page.keyboard.press("Enter")
    own = "carrier = 'UA' AND score_column = 'boosted'"
    assert_reading(groups, flights.operating_points.where(own).first())
    expect(groups.locator(".members")).to_contain_text(f"{flights.group_auc.where(own).first().auc_mean:.4f}")
    line = drawn(groups.locator("[data-chart=roc]"))[0]
    true_points = {*flights.curve.where(own).select("fpr", "tpr").collect()}
    assert len(true_points & set(zip(line["x"], line["y"], strict=True))) >= len(line["x"]) - 3 > 50


def test_calibration_and_gains_and_one_colour_for_a_model(page, flights):
    bands, best = map(by(flights.bands.where("is_overall"), "score_column").get, ("linear", "boosted"))
    line = drawn(page.locator("[data-chart=calibration]"))[0]
    assert (line["x"], line["y"]) == tuple(
        [round(band[name], 4) for band in bands] for name in ("mean_score", "positive_rate")
    )
    assert [row[6] for row in cells(page.locator("#bands tbody tr"))] == [f"{band.lift:.4f}" for band in best]
    traces = [trace for chart in page.locator("[data-chart]").all() for trace in drawn(chart) if "name" in trace]
    colours = {(trace["name"].split(",")[0], (trace.get("line") or trace["marker"])["color"]) for trace in traces}
    assert len(colours) == len(dict(colours)) == len({colour for _, colour in colours}) == 4


def test_each_chart_holds_its_own_title_and_legend(page):
    for chart in page.locator("[data-chart]").all():
        whole, plot, legend = (
            each.bounding_box() for each in (chart, chart.locator(".nsewdrag"), chart.locator(".legend .bg"))
        )
        assert (
            plot["y"] + plot["height"]
            < legend["y"]
            < legend["y"] + legend["height"]
            <= whole["y"] + whole["height"] + 1
        )
        expect(chart.locator(".gtitle")).not_to_be_empty()
    assert page.locator("[data-chart]").count() == 9


def test_on_a_phone_a_swipe_scrolls_and_the_auc_is_in_view(visit, folder):
    page = visit(folder / "page.html", viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    page.locator("#groups tbody button").first.tap()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    chart = page.locator("#quality [data-chart=roc]")
    chart.scroll_into_view_if_needed()
    box, before = chart.bounding_box(), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 6, "touchEnd"]):
        at = [] if kind == "touchEnd" else [{"x": 200, "y": box["y"] + 220 - 25 * step}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": at})
    page.wait_for_function(f"() => scrollY > {before} + 50")
    assert chart.evaluate("chart => chart.layout.xaxis.range") == [-0.02, 1.02]


def test_dark_on_the_screen_and_light_on_a4(visit, folder):
    page = visit(folder / "page.html", color_scheme="dark")
    state = """() => ({
        paper: document.querySelector("[data-chart]").layout.paper_bgcolor,
        right: Math.max(...[...document.querySelectorAll("table, .main-svg")].map(
            each => each.getBoundingClientRect().right - document.body.getBoundingClientRect().left)),
        groups: document.querySelectorAll("#groups tbody tr").length,
    })"""
    assert page.evaluate(state).items() >= {"paper": "#14181d", "groups": 20}.items()
    page.evaluate(f"addEventListener('beforeprint', () => {{ window.printed = ({state})(); }})")
    assert page.pdf(prefer_css_page_size=True).startswith(b"%PDF")
    printed, a4_less_margins = page.evaluate("printed"), (210 - 24) / 25.4 * 96
    assert (printed["paper"], printed["groups"] > 20, printed["right"] <= a4_less_margins) == ("#fff", True, True)
    assert page.evaluate(state)["paper"] == "#14181d"


def test_text_stays_text_and_few_rows_get_no_verdict(spark, show):
    added = {HOSTILE: F.col("score"), "team": F.lit(HOSTILE), "old": F.lit(1)}
    asked = {"group_by": "team", "overall": True, "at": ["youden", "precision=1"], "tags": {"note": HOSTILE}}
    page = show(compare(spark.createDataFrame(R, SCORED).withColumns(added), baseline="old", score=HOSTILE, **asked))
    card = page.locator("#quality .card").nth(1)
    for said in (HOSTILE, "AUC 0.7812", "outscores a random negative 78.1% of the time", "Too few to judge"):
        expect(card).to_contain_text(said)
    expect(card).not_to_contain_text("better than")
    page.get_by_label("Curve").select_option("old, overall")
    expect(page.locator(".rules")).to_contain_text("No threshold meets this rule")
    expect(page.locator("#winner")).to_contain_text("0.281250")
    page.locator("#groups tbody button").last.click()

    roc = page.locator("#quality [data-chart=roc]")
    expect(roc.locator(".legend")).to_contain_text("</script><img")
    roc.locator(".scatterlayer .trace").nth(1).locator(".point").nth(3).hover(force=True)
    for said in ("threshold 0.6", "TP 3, FP 1", "FN 1, TN 3"):
        expect(roc.locator(".hoverlayer")).to_contain_text(said)
    assert page.locator("img, a[href]:not([href^='#'])").count() == 0


def test_past_the_limit_the_page_says_what_it_left_out(spark, show):
    group, label = F.least(F.col("id") % 3600, F.lit(3500)), F.floor(F.col("id") / 3600) % 2
    score = F.sin("id") + label * F.when(group == 1234, -1).otherwise(1.5)
    rows = spark.range(3600 * 100).select(group.alias("shop"), label.alias("label"), score.alias("score"))
    result = evaluate(rows, group_by="shop", points=30, at=["youden", "f1"])
    groups = show(result).locator("#groups")
    expect(groups).to_contain_text("501 more are left out")
    expect(groups).to_contain_text(f"the median is {result.summary.toPandas()['auc'].median():.4f}")
    assert cells(groups.locator("tbody tr"))[0][0] == "shop=1234"
    groups.get_by_label("Find").fill("shop=3500")
    assert cells(groups.locator("tbody tr"))[0][5] == "10,000"


def test_a_year_of_days_is_a_trend_in_date_order(spark, show):
    result = evaluate(spark.read.parquet(str(FLIGHTS)), score="boosted", group_by="date", overall=True, **FLOWN)
    days = result.summary.where("NOT is_overall").orderBy("date").collect()
    line = drawn(show(result).locator("[data-chart=trend]"))[0]
    assert line["x"] == [str(day.date) for day in days]
    assert line["y"] == [day.auc and round(day.auc, 4) for day in days]


def test_tagged_days_against_a_reference(spark, show, tmp_path):
    flipped = [(score, 1 - label) for score, label in R]
    for day, rows in ((9, R * 50), (10, flipped * 50), (11, [])):
        asked = {"method": "bucket", "allow_empty": True, "tags": {"day": date(2026, 3, day)}}
        evaluate(spark.createDataFrame(rows, SCORED), **asked).write(tmp_path / "daily" / str(day))
    paths = {tmp_path / "daily/*": {}, ROOT / "tests/fixtures/format_1/daily": {"day": "2026-03-01"}}
    page = show(load(spark, paths), reference=tmp_path / "daily/9", max_drop=0.1, max_psi=0.1)
    assert sections(page) == ["about", "quality", "threshold", "groups", "course"]
    top = page.locator("#in-short")
    expect(top.locator(".missed").first).to_contain_text(
        "1 of 3 failed. Worst first: day=2026-03-10, score (difference -0.5625, AUC 0.2188, reference 0.7812)."
    )
    expect(page.locator("#about")).to_contain_text(f"{tmp_path}/daily/9 (day=2026-03-09)")
    expect(top.locator(".missed").last).to_contain_text("Nothing was judged for 'day=2026-03-11'")
    for said in (
        "2026-03-10, score is worse than the reference: AUC 0.2188 against 0.7812",
        "no rows for day=2026-03-11",
        "the latest, 2026-03-11, has no AUC",
    ):
        expect(top).to_contain_text(said)
    line, reference, _ = drawn(page.locator("[data-chart=trend]"))
    assert (line["y"], reference["y"]) == ([0.7812, 0.7812, 0.2188, None], [0.7812] * 4)
    assert drawn(page.locator("[data-chart=psi]"))[0]["y"] == [0, 0, 0, None]


def test_the_weak_class_and_the_averages(spark, show):
    label = F.col("id") % 3
    scores = F.array(*(F.sin(F.col("id") * (own + 2)) + (label == own).cast("int") / (1 + own) for own in range(3)))
    result = evaluate(spark.range(900), label=label.alias("kind"), score=scores.alias("p"), classes=[0, 1, 2])
    page, classes = show(result), one_by(result.summary, "class")
    expect(page.locator("#in-short")).to_contain_text(f"weak is p, class=2: AUC {classes['2'].auc:.4f}")
    assert [row[2] for row in cells(page.locator("#averages tbody tr"))] == [
        f"{row.auc:.4f}" for row in result.averages.collect()
    ]
    expect(page.locator("#classes .curves tbody tr")).to_have_count(3)


@pytest.mark.parametrize("stored", sorted(ROOT.glob("tests/fixtures/format_1/*")), ids=lambda path: path.name)
def test_version_1_has_a_page(spark, show, stored):
    expect(show(load(spark, stored)).locator("#quality")).to_contain_text("AUC 0.7812")


@pytest.mark.parametrize(("rows", "said"), [([(0.5, 0)], "only one class"), ([], "has no rows")])
def test_a_result_without_an_auc_still_has_a_page(spark, show, rows, said):
    page = show(evaluate(spark.createDataFrame(rows, SCORED), at=["youden", "threshold=0.5"], allow_empty=True))
    expect(page.locator("#in-short")).to_contain_text(said)
