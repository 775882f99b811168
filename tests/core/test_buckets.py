"""The bucket method: its grid, and bounds that are certain."""

import numpy as np
import pytest
from pyspark.sql import functions as F

from spark_roc import SparkRocWarning, evaluate
from spark_roc._stages import grid
from tests import reference
from tests.support import INF, as_groups, one_by

CASES = {
    "crowded scores": [(4e-5, 1), (3e-5, 1), (2e-5, 0), (1e-5, 0)],
    "crowded near one": [(1 - 1e-9, 1), (1 - 2e-9, 1), (1 - 3e-9, 0)],
    "the ends": [(1.0, 1), (1.0, 0), (0.5, 1), (0.2, 0)],
    "within 1e-12": [(0.3 + at * 1e-13, int(at > 3)) for at in range(9)],
}


def test_bounds(spark):
    with pytest.warns(SparkRocWarning, match="bucket bounds .* up to 1 apart"):
        summary = one_by(evaluate(as_groups(spark, CASES), group_by="case", method="bucket").summary, "case")
    found = {case: (row.auc_lower_bound, row.auc, row.auc_upper_bound) for case, row in summary.items()}
    assert found == {
        "crowded scores": (1, 1, 1),
        "crowded near one": (1, 1, 1),
        "the ends": (5 / 8, 5 / 8, 5 / 8),
        "within 1e-12": (0, 0.5, 1),
    }
    assert reference.auc(CASES["within 1e-12"]) == 1


def test_the_grid_keeps_the_order_of_all_doubles(spark):
    random = np.random.default_rng(0)
    any_bits = random.integers(0, 2**64, 5000, dtype=np.uint64).view(float)
    edges = np.array([-INF, -1, 0, 0.5, 1, np.exp(16), np.exp(-16), INF])
    scores = np.unique([*any_bits[~np.isnan(any_bits)], *edges, *np.nextafter(edges, INF), *np.nextafter(edges, -INF)])
    rows = spark.createDataFrame([(score,) for score in scores.tolist()], "score double")
    keys = [row[0] for row in rows.select(grid.bucket(F.col("score"))).collect()]
    assert keys == sorted(keys)
    assert min(keys) >= 0


def test_no_two_four_decimal_scores_share_a_bucket(spark):
    assert spark.range(10_001).select(grid.bucket(F.col("id") / 10_000)).distinct().count() == 10_001
