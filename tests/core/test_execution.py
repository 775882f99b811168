"""How a run uses Spark: what it sorts, how often it reads, and what it does when the input will not hold still."""

import re
import shutil
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from spark_roc import SparkRocError, compare, evaluate, load
from spark_roc._stages import holding, planning
from tests.support import close

EVERYTHING = {"at": ["fpr=0.1", "youden"], "max_fpr": 0.1}


@pytest.fixture
def rows(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "RANGE_ROWS", 60)
    columns = ["id % 3 = 0 AS label", "0.3d + id * 1e-5d AS score", "sin(id) AS other", "id % 2 AS team"]
    spark.range(400).selectExpr(*columns).write.parquet(str(tmp_path / "rows"))
    return spark.read.parquet(str(tmp_path / "rows"))


@pytest.fixture
def plans(spark, monkeypatch, capsys):
    """The physical plan of each query that reads the input."""
    seen, frame = [], type(spark.range(0))
    collect = frame.collect

    def recorded(table):
        capsys.readouterr()
        table.explain()
        if "FileScan" in (plan := capsys.readouterr().out):
            seen.append(plan)
        return collect(table)

    monkeypatch.setattr(frame, "collect", recorded)
    return seen


@pytest.mark.parametrize("grouping", [{}, {"group_by": "team", "overall": True}], ids=["ungrouped", "grouped"])
def test_no_window_lacks_a_partition(rows, plans, grouping):
    compare(rows, baseline="other", engine="sql", **EVERYTHING, **grouping)
    windows = [
        line
        for plan in plans
        for line in plan.splitlines()
        if "- Window " in line and re.search(r"score#\d+ DESC", line)
    ]
    over_rows = [line for line in windows if "first_score" not in line]
    assert len(over_rows) >= 3
    assert all(re.search(r"\], \[[^\]]*\brange#", line) for line in over_rows)
    assert not any("Exchange SinglePartition" in plan for plan in plans)


def test_one_sort_serves_every_figure_and_the_tables_need_no_input(rows, plans, engine, tmp_path):
    result = evaluate(rows, engine=engine, **EVERYTHING)
    _histogram, sweep = plans
    assert sweep.count("FileScan") == 1
    assert len(re.findall(r"Sort \[[^\]]*\brange#", sweep)) == 1
    shutil.rmtree(tmp_path / "rows")
    assert (result.summary.count(), result.curve.count(), result.operating_points.count()) == (1, 401, 2)


def test_one_scan_is_enough_for_buckets_and_for_few_distinct_scores(rows, plans):
    evaluate(rows, method="bucket", **EVERYTHING).curve.collect()
    evaluate(rows.withColumn("score", F.round("score", 4)), **EVERYTHING).curve.collect()
    assert [plan.count("FileScan") for plan in plans] == [1, 1]


@pytest.mark.once
def test_auto_says_which_engine_and_why(rows, caplog, monkeypatch):
    monkeypatch.setattr(planning, "ARROW_FROM_ROWS", 400)
    monkeypatch.setattr(planning, "ARROW_FROM_CURVE_ROWS", 300)
    with caplog.at_level("INFO", "spark_roc"):
        evaluate(rows, points=0)
        evaluate(rows, points=0, group_by="team")
    assert re.findall(r"engine: (\w+), because", caplog.text) == ["arrow", "sql"]


def test_tables_too_large_to_collect(spark, rows, monkeypatch, tmp_path):
    asked = {"group_by": "team", "points": "all"}
    expected = sorted(evaluate(rows, **asked).curve.collect())
    monkeypatch.setattr(holding, "MOST_CELLS", 10)
    lazy, kept = evaluate(rows, **asked), evaluate(rows, scratch=tmp_path / "scratch", **asked)
    assert sorted(lazy.curve.collect()) == expected
    lazy.write(tmp_path / "result")
    shutil.rmtree(tmp_path / "rows")
    assert sorted(kept.curve.collect()) == sorted(load(spark, tmp_path / "result").curve.collect()) == expected


@pytest.fixture
def changing(spark, tmp_path, monkeypatch):
    """An input whose file is swapped, when a phase begins, for one with the same size and the same class totals."""

    def write(labels):
        table = pa.table({"label": labels * 1.0, "score": 0.3 + np.arange(400) * 1e-5, "other": np.sin(np.arange(400))})
        pq.write_table(table, tmp_path / "rows.parquet", compression="none", use_dictionary=False)

    def during(name):
        labels = np.arange(400) % 5 < np.arange(400) // 100 + 1
        write(labels)
        monkeypatch.setattr(planning, "RANGE_ROWS", 60)
        monkeypatch.setattr(
            "spark_roc._stages.pipeline.phase", lambda now: now.startswith(name) and write(labels[::-1])
        )
        return spark.read.parquet(str(tmp_path / "rows.parquet"))

    return during


@pytest.mark.parametrize("phase", ["Sorting", "Listing", "Pairing"])
def test_an_input_that_changes_between_reads_is_an_error(changing, engine, phase):
    run = partial(compare, baseline="other") if phase == "Pairing" else evaluate
    with pytest.raises(SparkRocError, match="input changed between two reads"):
        run(changing(phase), points="all" if phase == "Listing" else 0, engine=engine)


@pytest.mark.once
def test_buckets_are_safe_from_a_changing_input(changing):
    steady = evaluate(changing("never"), method="bucket").auc
    assert evaluate(changing("Sorting"), method="bucket").auc == close(steady)
