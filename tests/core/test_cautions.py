"""A result that is right but easily misread comes with a warning, and no other does."""

import warnings

import pytest

from spark_roc import SparkRocWarning, evaluate, roc_auc
from tests.support import SCORED, R, as_groups


def said(run):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run()
    return [str(warning.message) for warning in caught if warning.category is SparkRocWarning]


@pytest.mark.once
def test_hard_predictions_are_measured_with_a_warning(spark, engine, small_ranges):
    rows = spark.createDataFrame([(1, 1), (0, 1), (0, 0), (0, 0)], "score int, label int")
    with pytest.warns(SparkRocWarning, match="hard predictions") as caught:
        assert roc_auc(rows, engine=engine) == 3 / 4
    assert [warning.filename for warning in caught if warning.category is SparkRocWarning] == [__file__]


@pytest.mark.once
def test_the_direction_is_never_guessed(spark):
    with pytest.warns(SparkRocWarning, match="below 0.5"):
        assert roc_auc(spark.createDataFrame(R, SCORED), positive=0) == 7 / 32


@pytest.mark.once
def test_a_few_reversed_groups_are_no_reason_to_reverse(spark):
    cases = {group: R if group > 2 else [(-score, label) for score, label in R] for group in range(34)}
    results = []
    warned = said(lambda: results.append(evaluate(as_groups(spark, cases), group_by="case", overall=True, points=0)))
    assert "revers" not in f"{warned} {results[0]}"
    assert results[0].summary.where("verdict = 'worse_than_random'").count() == 3
