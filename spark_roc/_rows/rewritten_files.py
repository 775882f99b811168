"""A DataFrame remembers its files' sizes. If one grows afterwards, Spark reads only a part of it, without a word."""

import json
import os
import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._config.messages import SparkRocError
from spark_roc._config.spark import is_connect, to_metadata_path

_MAX_FILES = 10_000
_CHANGED = "has another size than when the DataFrame was made"


def check_local_files(df: DataFrame) -> None:
    """The Parquet feed checks those of a store."""
    if df.isStreaming or is_connect(df.sparkSession) or len(uris := df.inputFiles()) > _MAX_FILES:
        return
    sizes = {}
    for uri in (uri for uri in uris if uri.startswith("file:")):
        with suppress(OSError):  # Spark fails by itself on a file that is gone
            sizes[uri] = os.stat(unquote(urlsplit(uri).path)).st_size
    for uri in (uri for uri, size in sizes.items() if not size and uri.endswith((".parquet", ".orc"))):
        raise SparkRocError(f"{uri} has zero bytes, so its rows are missing. Copy it again, or remove it.")
    if sizes:
        check_file_sizes(df, sizes)


def check_file_sizes(df: DataFrame, sizes: dict[str, int]) -> None:
    """`sizes` are those that the files have now."""
    sizes = {to_metadata_path(uri): size for uri, size in sizes.items()}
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
        if found := re.search(rf"<(\w+:/.*?)> {_CHANGED}", str(error)):
            mend = "Read the input again. For a catalog's table, run REFRESH TABLE first."
            raise SparkRocError(f"{found[1]} {_CHANGED}, so Spark may read only a part of it. {mend}") from None
        raise
