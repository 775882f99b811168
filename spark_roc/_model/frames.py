"""Telling Spark's objects apart, without importing it."""

from spark_roc._model.errors import SparkRocError
from spark_roc._model.texts import described

# By the start of the type's module.
_MENDS = {
    "pandas": "Convert it with spark.createDataFrame(df).",
    "polars": "Convert it with spark.createDataFrame(df.to_pandas()).",
    "pyarrow": "Convert it with spark.createDataFrame(df.to_pandas()).",
    "pyspark.pandas": "Convert it with df.to_spark().",
    "spark_roc": "A result no longer has its rows. Give the scored rows; to compare two models, with a column for "
    'each: compare(df, baseline="old", score="new").',
}
_OTHERWISE = "Read one with spark.read or spark.table, or make one with spark.createDataFrame."


def require_dataframe(df: object) -> None:
    # Under Spark Connect, a DataFrame itself has any attribute.
    if not hasattr(type(df), "sparkSession"):
        mend = next((mend for module, mend in _MENDS.items() if type(df).__module__.startswith(module)), _OTHERWISE)
        raise SparkRocError(f"Expected a Spark DataFrame, not {described(df)}. {mend}")


def is_connect(spark: object) -> bool:
    return "connect" in type(spark).__module__
