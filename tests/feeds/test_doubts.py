"""Where the workers might read the files otherwise than Spark does, Spark reads them, and the log says why."""

import shutil
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

from spark_roc import SparkRocError, evaluate, roc_auc
from spark_roc._engines.arrow import driver
from spark_roc._engines.arrow.parquet import feed, reader
from tests.support import close

LABELS = np.arange(5000) % 3 // 2
SCORES = np.sin(np.arange(5000)) + LABELS
PLAIN = {"label": LABELS, "score": SCORES}


def write(path, columns=PLAIN, **options):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return str(path.parent)


DOUBTS = {
    "exactly one column spelt 'score'": ({"label": LABELS, "Score": SCORES}, {}),
    "exactly one column spelt 'label'": ({"score": SCORES}, {"invalid": "drop"}),
    "values that the first rows of the files do not show": (PLAIN | {"label": [*LABELS[1:], 7]}, {"positive": 1}),
}


@pytest.mark.parametrize("reason", DOUBTS)
def test_a_file_unlike_the_first(spark, tmp_path, same_by_every_way, reason):
    columns, options = DOUBTS[reason]
    write(tmp_path / "rows" / "a.parquet")
    rows = spark.read.parquet(write(tmp_path / "rows" / "b.parquet", columns))
    assert reason in same_by_every_way(rows, points=0, with_sql="spelt 'score'" in reason, **options)


@pytest.mark.parametrize(
    ("value", "options", "reason"),
    [
        (date(1800, 1, 1), {}, "before 1900"),
        (datetime(2026, 1, 1), {"use_deprecated_int96_timestamps": True}, "no certain zone"),
        (0.5, {}, "floating-point"),
    ],
)
def test_a_key_that_spark_may_read_its_own_way(spark, tmp_path, same_by_every_way, value, options, reason):
    rows = spark.read.parquet(write(tmp_path / "rows" / "a.parquet", PLAIN | {"key": [value] * 5000}, **options))
    assert reason in same_by_every_way(rows, group_by="key", points=0, with_sql=False)


@pytest.mark.parametrize(
    ("columns", "positive", "cause", "feed"),
    [
        ({"score": 17 * 10**17 + LABELS}, None, "would tie", "more digits than a double"),
        ({"label": np.where(LABELS, "fraud", "NA")}, "fraud", "is missing", "feed: parquet"),
        ({"label": np.where(LABELS, 1, 0.2)}, 1, "looks like a probability", "feed: parquet"),
    ],
)
def test_no_refusal_is_lost(spark, tmp_path, small_files, logged, columns, positive, cause, feed):
    with pytest.raises(SparkRocError, match=cause):
        roc_auc(spark.read.parquet(write(tmp_path / "rows" / "a.parquet", PLAIN | columns)), positive=positive)
    assert feed in [line for line in logged().splitlines() if line.startswith("feed: ")][-1]


def test_a_folder_whose_escapes_are_not_ascii(spark, tmp_path, same_by_every_way):
    (tmp_path / "rows").mkdir()
    write(tmp_path / "rows" / "city=K%C3%B6ln" / "a.parquet")
    rows = spark.read.parquet(str(tmp_path / "rows"))
    assert "only Spark can tell 'city'" in same_by_every_way(rows, group_by="city", points=0, with_sql=False)


def test_a_column_in_both_the_folders_and_the_files_is_that_of_the_folders(spark, tmp_path, same_by_every_way):
    (tmp_path / "rows").mkdir()
    folder = write(tmp_path / "rows" / "team=7" / "a.parquet", PLAIN | {"team": np.arange(5000, dtype=np.int32) % 2})
    for root in (str(tmp_path / "rows"), folder):
        assert same_by_every_way(spark.read.parquet(root), group_by="team", with_sql=False).startswith("parquet")


def test_a_path_given_twice_counts_twice(spark, tmp_path, same_by_every_way):
    one, other = (write(tmp_path / name / "a.parquet") for name in ("one", "other"))
    assert same_by_every_way(spark.read.parquet(one, other), points=0, with_sql=False).startswith("parquet")
    assert "reads some twice" in same_by_every_way(spark.read.parquet(one, one), points=0, with_sql=False)


def test_a_file_that_spark_lists_but_skips(spark, tmp_path, same_by_every_way):
    write(tmp_path / "rows" / "stray.parquet", {"label": LABELS, "score": -SCORES})
    write(tmp_path / "rows" / "day=1" / "a.parquet")
    rows = spark.read.parquet(str(tmp_path / "rows"))
    assert "skips some of the files" in same_by_every_way(rows, points=0, with_sql=False)


def test_a_summary_file_holds_no_rows(spark, tmp_path, same_by_every_way):
    folder = write(tmp_path / "rows" / "a.parquet")
    pq.read_metadata(f"{folder}/a.parquet").write_metadata_file(f"{folder}/_metadata")
    assert same_by_every_way(spark.read.parquet(folder), points=0, with_sql=False).startswith("parquet")


def test_a_damaged_page_is_not_read_as_scores(spark, tmp_path, small_files, logged):
    spark.range(50_000).selectExpr("id % 2 AS label", "sin(id) AS score").write.parquet(str(tmp_path / "rows"))
    file = min((tmp_path / "rows").glob("part-*"))
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    with pytest.raises(Exception, match=r"Checksum|FAILED_READ_FILE"):
        roc_auc(spark.read.parquet(str(tmp_path / "rows")))
    assert "feed: spark, because a worker cannot read" in logged()


def test_a_second_round_and_a_lazy_table_keep_to_the_feed(spark, tmp_path, small_files, monkeypatch, logged):
    monkeypatch.setattr(feed, "_SAMPLE_ROWS", 16 * 50)
    monkeypatch.setattr(driver, "PART_BYTES", 5000)
    monkeypatch.setattr(driver, "MAX_PART_BYTES", 20_000)
    monkeypatch.setattr(driver.collect, "MAX_BYTES", 30_000)
    rows = spark.read.parquet(write(tmp_path / "rows" / "a.parquet", PLAIN | {"team": np.arange(5000) >= 100}))
    result = evaluate(rows, group_by="team", points="all")
    assert result.summary.where("team").first().auc == close(roc_auc_score(LABELS[100:], SCORES[100:]))
    assert result.curve.count() == 5002
    assert all(text in logged() for text in ("Sampling all rows", "reads the input again", "feed: parquet"))
    assert "feed: spark" not in logged()


@pytest.mark.parametrize(
    ("view", "said"),
    [
        ("the same files", "feed: parquet"),
        ("other files", "feed: spark, because a worker and Spark see different files"),
        ("nothing", "feed: spark, because a worker cannot read"),
        ("an unknown kind", "feed: spark, because only Spark can reach a store of the kind viewfs:"),
    ],
)
def test_a_store_is_used_only_if_a_worker_sees_in_it_what_spark_sees(
    spark, tmp_path, small_files, monkeypatch, logged, view, said
):
    """Hadoop's viewfs stands for a remote store, and a local folder for the workers' view of it."""
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    write(ours / "a.parquet")
    if view == "the same files":
        shutil.copytree(ours, theirs)
    elif view == "other files":
        write(theirs / "a.parquet", {"label": LABELS[:99], "score": -SCORES[:99]})
    if view != "an unknown kind":
        monkeypatch.setitem(reader.STORES, "viewfs", "viewfs")
    monkeypatch.setattr(reader, "_connect_store", lambda root: (pa.fs.LocalFileSystem(), str(theirs)))
    mount = f"fs.viewfs.mounttable.{tmp_path.name.replace('_', '')}"
    spark.conf.set(f"{mount}.linkFallback", ours.as_uri())
    rows = spark.read.parquet(f"viewfs://{mount.rpartition('.')[2]}/a.parquet")
    assert roc_auc(rows) == close(roc_auc_score(LABELS, SCORES))
    assert said in logged()
    assert logged().count("feed: ") == 1
