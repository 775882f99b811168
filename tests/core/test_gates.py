import pytest
from pyspark.sql import functions as F

from spark_roc import GateError, SparkRocError, compare, evaluate
from tests.support import SCORED, R, as_groups


@pytest.fixture(scope="module")
def grouped(spark):
    cases = {"good": [*R, (None, 1)], "tiny": [(0.1, 1), (0.9, 0)], "one class": [(0.5, 0)]}
    return evaluate(as_groups(spark, cases), group_by="case", invalid="drop", points=0)


def test_min_auc_judges_each_defined_group_with_enough_positives(grouped):
    grouped.check(min_auc=25 / 32, min_positives=2)
    with pytest.raises(GateError, match=r"min_auc 0.7: 1 of 2 failed: score, case=tiny \(auc_lower_bound 0\)"):
        grouped.check(min_auc=0.7)
    with pytest.raises(GateError, match="nothing was judged"):
        grouped.check(min_auc=0.7, min_positives=5)


def test_max_dropped_is_a_share_of_all_rows(grouped):
    grouped.check(max_dropped=1 / 12)
    with pytest.raises(GateError, match="dropped 1 of 12 rows"):
        grouped.check(max_dropped=0.08)


@pytest.mark.once
def test_a_stalled_label_feed_misses_the_gate(spark):
    with pytest.raises(GateError, match="nothing was judged"):
        evaluate(spark.createDataFrame([(0.9, 0), (0.1, 0)], SCORED)).check(min_auc=0.5)


@pytest.mark.once
def test_buckets_are_judged_by_their_lower_bound(spark):
    result = evaluate(spark.createDataFrame([(0.3 + 1e-12, 1), (0.3, 0)], SCORED), method="bucket")
    assert result.auc == 0.5
    with pytest.raises(GateError, match="auc_lower_bound 0"):
        result.check(min_auc=0.4)


@pytest.mark.parametrize(
    ("old", "new", "passes"),
    [
        (0.5, 3, True),
        pytest.param(1, 1, False, marks=pytest.mark.once),
        pytest.param(-3, 1, False, marks=pytest.mark.once),
    ],
)
def test_require_better(spark, old, new, passes):
    label = F.col("id") % 2
    rows = spark.range(400).select(
        label.alias("label"), (F.sin("id") + label * old).alias("old"), (F.cos("id") + label * new).alias("new")
    )
    result = compare(rows, baseline="old", score="new", points=0)
    row = result.comparison.first()
    assert (row.difference_ci_low > 0 and row.baseline_auc >= 0.5) == passes
    if passes:
        result.check(require_better=True)
        result = compare(rows, baseline="new", score="old", points=0)
    with pytest.raises(GateError, match=r"require_better: 1 of 1 failed: \w+ \(difference_ci_low"):
        result.check(require_better=True)


@pytest.mark.once
@pytest.mark.parametrize("gates", [{}, {"min_auc": 80}, {"require_better": True}, {"min_positives": 3}])
def test_a_gate_that_cannot_be_applied_is_not_a_missed_gate(grouped, gates):
    with pytest.raises(SparkRocError) as raised:
        grouped.check(**gates)
    assert not isinstance(raised.value, GateError)
