"""The running AUC of a stream of labelled scores: one bucket result for each batch, merged when it is wanted."""

from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming import DataStreamWriter

from spark_roc import Evaluation, evaluate, load, merge


def store_stream(scores: DataFrame, folder: str | Path) -> DataStreamWriter:
    def store(batch: DataFrame, number: int) -> None:
        result = evaluate(batch, method="bucket", points=0, tags={"batch": number}, allow_empty=True)
        # Spark replays a batch under the same number, so it replaces its own result and counts once.
        result.write(f"{folder}/batches/{number}", overwrite=True)

    # The numbers start again with a new checkpoint, so it is kept with the results.
    return scores.writeStream.foreachBatch(store).option("checkpointLocation", f"{folder}/checkpoint")


def running_auc(spark: SparkSession, folder: str | Path) -> Evaluation:
    return merge(load(spark, f"{folder}/batches/*"))
