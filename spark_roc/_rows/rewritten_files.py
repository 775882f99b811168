"""A DataFrame remembers its files' sizes. If one grows afterwards, Spark reads only a part of it, without a word."""

import json
import os
import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_roc._config.messages import SparkRocError
from spark_roc._config.spark import is_connect, to_metadata_path

_MAX_FILES = 10_000
_CHANGED = "has another size than when the DataFrame was made"


def refuse_rewritten_file(file: str) -> SparkRocError:
    return SparkRocError(f"{file} {_CHANGED}, so Spark may read only a part of it. Read the input again.")


def are_checked(spark: SparkSession, uris: list[str]) -> bool:
    """Whether `check_local_files` can vouch for these. The Parquet feed checks the others."""
    return not is_connect(spark) and len(uris) <= _MAX_FILES and all(uri.startswith("file:") for uri in uris)


def check_local_files(df: DataFrame) -> None:
    if df.isStreaming or is_connect(df.sparkSession) or not are_checked(df.sparkSession, uris := df.inputFiles()):
        return
    sizes = {}
    for uri in uris:
        with suppress(OSError):  # Spark fails by itself on a file that is gone
            sizes[to_metadata_path(uri)] = os.stat(unquote(urlsplit(uri).path)).st_size
    for uri in (uri for uri, size in sizes.items() if not size and uri.endswith((".parquet", ".orc"))):
        raise SparkRocError(f"{uri} has zero bytes, so its rows are missing. Copy it again, or remove it.")
    if not sizes:
        return
    # A condition on `_metadata` is applied to Spark's list of the files. This one keeps none, so no row is read.
    path = F.col("_metadata.file_path")
    now = F.try_element_at(F.from_json(F.lit(json.dumps(sizes)), "map<string, bigint>"), path)
    is_changed = F.coalesce(now != F.col("_metadata.file_size"), F.lit(False))
    fault = F.raise_error(F.concat(F.lit("<"), path, F.lit(f"> {_CHANGED}")))
    try:
        df.where(F.when(is_changed, fault.isNull()).otherwise(False)).isEmpty()
    except AnalysisException:
        return  # the rows no longer know their files, as after an aggregate
    except Exception as error:
        if found := re.search(f"<(file:.*?)> {_CHANGED}", str(error)):
            raise refuse_rewritten_file(found[1]) from None
        raise
