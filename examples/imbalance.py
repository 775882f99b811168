"""Two models, before and after the negatives grow tenfold: the ROC stays, and the precision-recall curve falls."""

import sys

from matplotlib import pyplot
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from spark_roc import evaluate


def imbalance(spark, figure_path):
    label = F.col("id") % 2
    balanced = spark.range(0, 4000, numPartitions=2).select(
        label.alias("label"), (F.randn(1) + 1.8 * label).alias("strong"), (F.randn(2) + 0.9 * label).alias("weak")
    )
    copies = F.array_repeat(F.lit(0), F.when(F.col("label") == 0, 10).otherwise(1))
    inputs = {"1 negative": balanced, "10 negatives": balanced.withColumn("copy", F.explode(copies))}

    figure, axes = pyplot.subplots(2, 2, figsize=(10, 8.5), layout="constrained")
    results = []
    for (negatives, rows), (left, right) in zip(inputs.items(), axes, strict=True):
        result = evaluate(rows, score=["strong", "weak"])
        result.plot("roc", ax=left).ax_.set_title(f"ROC, {negatives} per positive")
        result.plot("precision_recall", ax=right).ax_.set_title(f"Precision-recall, {negatives} per positive")
        print(f"{negatives} per positive\n{result}\n")
        results.append(result)
    figure.savefig(figure_path, dpi=80)
    return results


if __name__ == "__main__":
    imbalance(SparkSession.builder.getOrCreate(), sys.argv[1] if len(sys.argv) > 1 else "imbalance.png")
