"""Groups that come from folder names. Spark guesses their type, and so takes version=1.10 for version=1.1."""

import re
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from spark_roc._settings import Settings

_LISTING_COLUMNS = 4  # those of the format binaryFile; partition columns follow them
_SURVIVES_AS_A_NUMBER = re.compile(r"0|-?[1-9]\d*|__HIVE_DEFAULT_PARTITION__")


def load_as_typed(
    spark: SparkSession, file_format: str, inputs: list[str], options: dict[str, str], settings: Settings
) -> DataFrame:
    reader = spark.read.format(file_format).options(**options)
    rows = reader.load(inputs)
    if not settings.group_columns:
        return rows
    misread = _misread_partitions(spark.read.format("binaryFile").options(**options).load(inputs))
    texts = misread & {name.lower() for name in settings.group_columns}
    fields = [T.StructField(old.name, T.StringType()) if old.name.lower() in texts else old for old in rows.schema]
    return reader.schema(T.StructType(fields)).load(inputs) if texts else rows


def _misread_partitions(listing: DataFrame) -> set[str]:
    guessed = listing.schema.fields[_LISTING_COLUMNS:]
    numbers = {field.name.lower() for field in guessed if isinstance(field.dataType, T.NumericType)}
    # A name is escaped once in its folder, and again in the URI.
    folders = {unquote(unquote(folder)) for file in listing.inputFiles() for folder in file.split("/")[:-1]}
    pairs = (folder.rpartition("=") for folder in folders)
    return numbers & {name.lower() for name, _, value in pairs if not _SURVIVES_AS_A_NUMBER.fullmatch(value)}
