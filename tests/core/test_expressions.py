"""Columns given as expressions."""

import pytest
from pyspark.sql import functions as F

from spark_roc import SparkRocError, evaluate, roc_auc
from tests.support import SCORED, R, close


@pytest.fixture(scope="module")
def rows(spark):
    return spark.createDataFrame(R, SCORED)


def test_each_is_named_by_its_alias_and_sees_the_given_columns(rows):
    reversed_score, one = (-F.col("score")).alias("score"), F.lit(1).alias("a.b")
    result = evaluate(
        rows,
        label=F.col("label") == 1,
        score=[reversed_score, (F.col("score") * 2).alias("twice")],
        lower_is_positive=reversed_score,
        weight=one,
        group_by=[one, (F.col("score") > 0).alias("is_scored")],
        within=one,
        cluster=F.col("score").cast("string").alias("tie"),
    )
    found = [(row["a.b"], row.is_scored, row.score_column, row.auc, row.clusters) for row in result.summary.collect()]
    assert found == [(1, True, name, 25 / 32, 5) for name in ("score", "twice")]
    assert roc_auc(rows, label="label", score=F.col("score"), trials=F.col("label") * 0 + 1) == close(25 / 32)


@pytest.mark.once
def test_an_alias_never_changes_what_another_argument_means(rows):
    for options in (
        {"score": (-F.col("score")).alias("LABEL")},
        {"score": "a.b", "weight": F.lit(1).alias("a.b")},
        {"score": F.col("score").alias("x"), "weight": F.lit(1).alias("x")},
    ):
        with pytest.raises(SparkRocError, match="Two different columns are called"):
            roc_auc(rows, **options)
    assert roc_auc(rows, weight=F.col("score"), score="score") > 0.5
    for column, message in (
        (F.col("scroe") * 2, "score cannot be applied.*scroe"),
        (F.col("*"), "is 2 columns"),
    ):
        with pytest.raises(SparkRocError, match=message):
            roc_auc(rows, score=column)
