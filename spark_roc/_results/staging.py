"""The staged copies in an output. A result is written whole here before anything in place is touched.

A copy lies in `_spark_roc_staging/NUMBER/ID`, and counts from the moment that it has its `run`, which is one file. Its
number is one more than that of any copy that its writer found. So a writer that clears the numbers up to its own never
touches the copy of one that came later.
"""

import re
from typing import NamedTuple

from pyspark.sql import SparkSession

from spark_roc._model.patterns import literal
from spark_roc._results import paths

STAGING = "_spark_roc_staging"
_RUN_FILE = re.compile(rf"/{STAGING}/(\d+)/([0-9a-f]{{32}})/run/part-[^/]*\.parquet$")


class StagedCopy(NamedTuple):
    number: int
    id: str

    def path_in(self, output: str) -> str:
        return f"{output}/{STAGING}/{self.number}/{self.id}"


def find_staged_copies(spark: SparkSession, output: str) -> list[StagedCopy]:
    """The whole ones, oldest first."""
    files = paths.list_files(spark, literal(f"{output}/{STAGING}")) or []
    return sorted({StagedCopy(int(found[1]), found[2]) for found in map(_RUN_FILE.search, files) if found})
