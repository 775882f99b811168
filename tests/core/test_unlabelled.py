"""Scores whose labels have not arrived."""

import math
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from spark_roc import GateError, SparkRocError, compare, evaluate, load, merge, roc_auc, roc_curve
from tests.support import SCORED, R, close, one_by, only_on

SCORES = [(score,) for score, _ in R]
RULES = ["threshold=0.5", "alert_rate=0.45", "alerts=7"]


def list_filled(table):
    return {name for row in table.collect() for name, value in row.asDict().items() if value is not None}


def test_scores_alone_give_bands_and_alert_rates(spark, engine):
    result = evaluate(spark.createDataFrame(SCORES, "score double"), label=None, at=RULES, bands=[0.5], engine=engine)
    found = [(row.threshold, row.alerts, row.alert_rate) for row in result.operating_points.collect()]
    assert found == [(0.6, 4, 1 / 2), (0.8, 3, 3 / 8), (0.4, 7, 7 / 8)]
    assert result.bands.select("threshold", "share", "alert_rate").collect() == [(0.5, 0.5, 0.5), (0.1, 0.5, 1)]
    filled = list_filled(result.summary) | list_filled(result.bands) | list_filled(result.operating_points)
    assert filled == {
        *("is_overall", "score_column", "rows", "rows_dropped", "method", "band", "threshold", "share"),
        *("next_threshold", "rule", "alerts", "alert_rate", "alert_rate_se"),
    }
    assert (result.summary.first().rows, result.curve.count()) == (8, 0)


@pytest.mark.once
@only_on("arrow")
def test_the_workers_read_unlabelled_files_with_weights_and_a_shared_threshold(
    spark, engine, small_files, logged, tmp_path
):
    random = np.random.default_rng(1)
    rows = pd.DataFrame(
        {"score": random.integers(0, 500, 3000) / 500, "w": random.integers(1, 4, 3000), "g": np.arange(3000) % 2}
    )
    rows.to_parquet(tmp_path / "scores.parquet")
    asked = {
        "weight": "w",
        "weight_kind": "sampling",
        "group_by": "g",
        "shared_threshold": True,
        "at": "alert_rate=0.1",
    }
    result = evaluate(spark.read.parquet(str(tmp_path / "scores.parquet")), label=None, **asked)
    flagged = rows.groupby("score")["w"].sum()[::-1].cumsum()
    threshold = flagged[flagged <= rows["w"].sum() / 10].index[-1]
    found = {key: (row.threshold, row.alerts, row.tp) for key, row in one_by(result.operating_points, "g").items()}
    alerts = rows[rows["score"] >= threshold].groupby("g")["w"].sum()
    assert found == {
        0: (threshold, alerts[0], None),
        1: (threshold, alerts[1], None),
        None: (threshold, alerts.sum(), None),
    }
    assert ("feed: parquet" in logged(), "feed: spark" in logged()) == (True, False)


@pytest.mark.filterwarnings("error:The result and its reference")
@pytest.mark.parametrize("asked", [{"method": "bucket"}, pytest.param({"bands": [0.5]}, marks=pytest.mark.once)])
def test_halved_scores_miss_the_gates_that_need_no_labels(spark, asked):
    reference = evaluate(spark.createDataFrame(R * 10, SCORED), at="threshold=0.5", points=0, **asked)
    rows = spark.createDataFrame(SCORES * 10, "same double").selectExpr("same / 2 AS score")
    result = evaluate(rows, label=None, at="threshold=0.5", **asked)
    found = one_by(result.gates(reference=reference, max_psi=0.25, max_drop={"alert_rate": 0.1}), "metric")
    assert [(row.outcome, row.value > 0.25) for row in found.values()] == [("missed", True)] * 2
    if "bands" in asked:
        assert found["psi"].value == close((0.0001 - 0.5) * math.log(0.0001 / 0.5) + 0.5 * math.log(2))


@pytest.mark.once
def test_a_month_of_days_rolls_up_and_stands_against_a_labelled_reference(spark, tmp_path):
    days = [(date(2026, 3, 1) + timedelta(at), score / (1 + (at == 29))) for at in range(30) for score, _ in R * 5]
    rows, asked = spark.createDataFrame(days, "day date, score double"), {"label": None, "at": "threshold=0.5"}
    for half, where in enumerate(("day(day) <= 15", "day(day) > 15")):
        evaluate(rows.where(where), group_by="day", tags={"half": half}, **asked).write(tmp_path / f"month/{half}")
    reference = evaluate(spark.createDataFrame(R * 50, SCORED), method="bucket", at="threshold=0.5", tags={"half": 9})

    month = merge(load(spark, tmp_path / "month/*"), group_by=[])
    assert (month.summary.first().rows, month.operating_points.first().alerts) == (1200, 29 * 20)
    assert (month.bands.first().share, month.bands.first().positives) == (close(29 * 5 / 1200), None)
    by_day = merge(load(spark, tmp_path / "month/*"))
    with pytest.raises(GateError, match=r"1 of 30 missed. score, day=2026-03-30 \(psi is"):
        by_day.check(reference=reference, max_psi=0.1)
    assert list(by_day.plot("trend").line_.get_ydata()) == [0.5] * 29 + [0]
    with pytest.raises(SparkRocError, match="its label is 'label', not None"):
        merge([month, reference])


@pytest.mark.once
def test_days_with_and_without_labels_load_side_by_side(spark, tmp_path):
    for day, label in (("2026-03-01", "label"), ("2026-03-02", None)):
        evaluate(spark.createDataFrame(R, SCORED), label=label, method="bucket", tags={"day": day}).write(
            tmp_path / day
        )
    evaluate(spark.createDataFrame(R, SCORED), label=None, tags={"day": "2026-03-01"}).write(tmp_path / "superseded")
    days = load(spark, tmp_path / "*")
    assert days.summary.orderBy("day").select("rows", "auc").collect() == [(8, 25 / 32), (8, None)]
    with pytest.raises(GateError, match=r"day=2026-03-02, score \(it has no labels\)"):
        days.check(min_auc=0.5)


@pytest.mark.once
def test_what_needs_labels_is_refused(spark):
    rows = spark.createDataFrame(R, SCORED)
    result = evaluate(rows, label=None, at="alerts=2")
    for refused in (
        *(
            lambda own=own: evaluate(rows, label=None, **own)
            for own in ({"at": "fpr=0.1"}, {"probability": True}, {"positive": 0})
        ),
        lambda: compare(rows, label=None, baseline="label"),
        lambda: roc_auc(rows, label=None),
        lambda: roc_curve(rows, label=None),
        lambda: result.auc,
        lambda: result.check(min_auc=0.5),
        lambda: result.check(at_least={"tpr": 0.5}),
    ):
        with pytest.raises(SparkRocError, match=r"needs? labels"):
            refused()
