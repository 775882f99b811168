"""What Spark itself finds in the input: a count and a checksum, which the workers' own reads must match.

That notices masks, deletion vectors, changed files and a wrong guess at the plan, at the price of one more scan.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_roc._config.spark import to_metadata_path
from spark_roc._engines.arrow.keys import hash_keys
from spark_roc._engines.outcome import HASH_SPAN


class Proof(NamedTuple):
    rows: int
    checksum: int

    def matches(self, rows: int, checksum: int) -> bool:
        return rows == self.rows and (checksum - self.checksum) % HASH_SPAN == 0


def prove_rows(rows: DataFrame, row_hash: Column) -> Proof:
    return _add_proofs(rows.select(row_hash.alias("hash")).agg(*_build_sums()).collect())


def prove_files(rows: DataFrame, row_hash: Column, uris: list[str]) -> tuple[Proof, list[str]]:
    """Also gives those of the files that have some of the rows."""
    # Grouping by the name itself would take several times as long.
    file = F.xxhash64(F.crc32(F.input_file_name())).alias("file")
    found = rows.select(row_hash.alias("hash"), file).groupBy("file").agg(*_build_sums()).collect()
    hashes = (hash_keys([pa.array(map(spell, uris), pa.binary())]).view(np.int64) for spell in (str, to_metadata_path))
    is_read = np.any([np.isin(own, [row.file for row in found]) for own in hashes], axis=0)
    return _add_proofs(found), [uri for uri, own in zip(uris, is_read, strict=True) if own]


def _build_sums() -> list[Column]:
    return [F.count(F.lit(1)).alias("rows"), F.sum(F.col("hash").bitwiseAND(HASH_SPAN - 1)).alias("checksum")]


def _add_proofs(found: list[Row]) -> Proof:
    return Proof(sum(row.rows for row in found), sum(row.checksum or 0 for row in found))
