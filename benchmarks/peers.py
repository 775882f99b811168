"""Other ways to get an AUC. Each starts from the Parquet files, as the job does."""

import numpy as np
import pandas as pd
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F
from sklearn.metrics import roc_auc_score


def mllib(spark: SparkSession, path: str) -> float:
    return BinaryClassificationEvaluator(rawPredictionCol="score", numBins=0).evaluate(spark.read.parquet(path))


def single_window(spark: SparkSession, path: str) -> float:
    """The usual recipe: a running sum over all distinct scores, which Spark runs in one task."""
    label = F.col("label").cast("double")
    counts = spark.read.parquet(path).groupBy("score").agg(F.sum(label).alias("pos"), F.sum(1 - label).alias("neg"))
    so_far = Window.orderBy(F.desc("score")).rowsBetween(Window.unboundedPreceding, Window.currentRow)
    swept = counts.withColumn("tp", F.sum("pos").over(so_far))
    wins = F.sum(F.col("neg") * (F.col("tp") - F.col("pos") / 2))
    return float(swept.agg(wins / (F.sum("pos") * F.sum("neg"))).collect()[0][0])


def scikit_learn(path: str, score: str = "score") -> float:
    rows = pd.read_parquet(path)
    return float(roc_auc_score(rows["label"], rows[score], sample_weight=rows.get("weight")))


def rank_sums_by_group(path: str) -> pd.Series:
    """Each group's AUC by the Mann-Whitney formula: a million calls of scikit-learn would take too long."""
    rows = pd.read_parquet(path)
    rows["rank"] = rows.groupby("group")["score"].rank() * rows["label"]
    groups = rows.groupby("group").agg(ranks=("rank", "sum"), pos=("label", "sum"), size=("label", "size"))
    pos = groups["pos"].astype(float)
    return (groups["ranks"] - pos * (pos + 1) / 2) / (pos * (groups["size"] - pos)).replace(0, np.nan)


def bare_scan(spark: SparkSession, path: str) -> None:
    spark.read.parquet(path).agg(F.sum("label"), F.sum("score")).collect()


def bare_job(spark: SparkSession, path: str, output: str) -> None:
    spark.read.parquet(path).groupBy("label").agg(F.avg("score")).write.mode("overwrite").parquet(output)
