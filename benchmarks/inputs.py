"""The benchmark's inputs: generated from fixed seeds, written once as Parquet."""

from collections.abc import Callable
from pathlib import Path

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

MILLION = 1_000_000


def _model(shift: float, seed: int) -> Column:
    """Probabilities from a model whose logits are normal in each class."""
    return 1 / (1 + F.exp(-(F.randn(seed) + (F.col("label") - 0.5) * shift)))


def _plain(rows: DataFrame, positive_share: float = 0.5) -> DataFrame:
    return rows.select((F.rand(1) < positive_share).cast("int").alias("label")).withColumn("score", _model(1.0, 2))


def _with_score(change: Callable[[Column], Column]) -> Callable[[DataFrame], DataFrame]:
    return lambda rows: _plain(rows).withColumn("score", change(F.col("score")))


def _one_of(count: int) -> Column:
    return F.floor(F.rand(4) * count).cast("int")


def _ten_classes(rows: DataFrame) -> DataFrame:
    scores = (F.randn(10 + own) + (F.col("label") == own).cast("int") for own in range(10))
    return rows.select(_one_of(10).alias("label")).withColumn("score", F.array(*scores))


SEGMENTS = {"origin": 3, "month": 12, "carrier": 16, "region": 100, "store": 1000}


def _segments(rows: DataFrame) -> DataFrame:
    """Five ways to cut the rows, of which one is text, and an amount."""
    keys = {name: F.floor(F.rand(20 + count) * count).cast("int") for name, count in SEGMENTS.items()}
    keys["carrier"] = F.concat(F.lit("carrier "), keys["carrier"].cast("string"))
    return _plain(rows).withColumns(keys | {"usd": F.floor(F.rand(5) * 500).cast("double")})


SHAPES: dict[str, Callable[[DataFrame], DataFrame]] = {
    "plain": _plain,
    "four_decimals": _with_score(lambda score: F.round(score, 4)),
    "one_score": _with_score(lambda score: F.when(F.rand(3) < 0.9, 0.25).otherwise(score)),
    "crowded": _with_score(lambda score: 0.3 + score * 1e-9),
    "rare": lambda rows: _plain(rows, positive_share=0.0001),
    "few_positives": lambda rows: _plain(rows, positive_share=0.004),
    "float32": _with_score(lambda score: score.cast("float")),
    "sorted": lambda rows: _plain(rows).orderBy("score"),
    "weighted": lambda rows: _plain(rows).withColumn("weight", F.rand(3) * 2),
    "channels": lambda rows: _plain(rows).withColumn("channel", _one_of(10)),
    "segments": _segments,
    "two_scores": lambda rows: _plain(rows).withColumn("challenger", _model(1.1, 3)),
    "many_groups": lambda rows: _plain(rows).withColumn("group", _one_of(MILLION)),
    "one_big_cluster": lambda rows: _plain(rows).withColumn(
        "group", F.when(F.rand(3) < 0.5, -1).otherwise(_one_of(MILLION))
    ),
    "ten_classes": _ten_classes,
    "one_big_group": lambda rows: _plain(rows).withColumn(
        "group", F.when(F.rand(3) < 0.9, -1).otherwise(_one_of(10**5))
    ),
}


def generated(spark: SparkSession, folder: Path, shape: str, rows: int, files: int | None = None) -> str:
    path = folder / (f"{shape}-{rows}" + (f"-in-{files}" if files else ""))
    if not (path / "_SUCCESS").exists():
        files = files or max(2, rows // (5 * MILLION))
        SHAPES[shape](spark.range(rows, numPartitions=files)).write.mode("overwrite").parquet(str(path))
    return str(path)
