"""The short answers must not calm a reader whom the tables would alarm. No Spark is needed."""

from collections import defaultdict

from spark_roc._config.parsing import parse_settings
from spark_roc._report import answers
from spark_roc._report.listing import ListedCurve, Listing, Spread
from spark_roc._report.trend import Line, Trend

SETTINGS = parse_settings(score="new", baseline="old")


def summary(name, auc, positives=5000):
    ends = {"auc_ci_low": auc and auc - 0.01, "auc_ci_high": auc and auc + 0.01}
    counts = {"positives": positives, "negatives": 5000, "clusters": None}
    return {"name": name, "at": name, "auc": auc, "verdict": "better_than_random", "is_headline": True} | ends | counts


def pooled(table, aucs, other):
    def curve(name, auc):
        ends = {"difference_ci_low": auc - other - 0.01, "difference_ci_high": auc - other + 0.01}
        test = {"auc": auc, "baseline_auc": other, "reference_auc": other, "difference": auc - other, "psi": None}
        return ListedCurve(summary(name, auc), None, defaultdict(list, {table: [test | ends]}))

    curves = [curve(f"m{at}", auc) for at, auc in enumerate(aucs)]
    return Listing(curves, len(curves), Spread(0, 0, []), [], (), True, 0)


def course(*days):
    line = Line("", "m", [summary(f"day {at}", *day) for at, day in enumerate(days)])
    (said,) = answers.describe_trend(Trend(None, [line], 0, False), pooled("drift", [], 0), SETTINGS)
    return said


def test_the_latest_day_is_always_named():
    assert "day 22, has AUC 0.5200 (95% CI 0.5100 to 0.5300)." in course(*[(0.7,)] * 20, *[(0.52,)] * 3)
    assert "day 2, has no AUC" in course((0.7,), (0.7,), (None, 0))


def test_a_day_with_few_rows_is_neither_judged_nor_the_lowest():
    said = course((0.7,), (0.1, 1), (0.6,), (0.2, 1))
    assert "too few to judge. Before it, over the 2 that can be judged" in said
    assert said.endswith("the median is 0.6500, and the lowest 0.6000, at day 2.")


def test_of_many_models_the_one_that_matters_comes_first():
    fallen = list(answers.describe_trend(None, pooled("drift", [0.7, 0.7, 0.7, 0.5], 0.7), SETTINGS))
    assert (fallen[0].startswith("m3 is worse"), fallen[3:]) == (True, ["There are more below."])
    best = next(answers.describe_quality(pooled("comparison", [0.6, 0.65, 0.7, 0.9], 0.7), SETTINGS))
    assert best.startswith("m3: AUC 0.9000")


def test_a_win_over_a_reversed_baseline_has_a_caution():
    said = [next(answers.describe_winner(pooled("comparison", [0.7], baseline), SETTINGS)) for baseline in (0.1, 0.6)]
    assert ["Caution" in each for each in said] == [True, False]
