"""What Spark itself finds in the input: a count and a checksum, which the workers' own reads must match.

That notices masks, deletion vectors, changed files and a wrong guess at the plan, at the price of a bare scan.
"""

from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_roc._config.spark import to_metadata_path
from spark_roc._engines.arrow.keys import NULL_WORD, hash_keys

# So few bits of each hash are added up that 500 billion rows cannot overflow the sum, which ANSI mode would refuse.
_SPAN = 1 << 24


class Proof(NamedTuple):
    rows: int
    checksum: int

    def matches(self, rows: int, checksum: int) -> bool:
        return rows == self.rows and (checksum - self.checksum) % _SPAN == 0


def prove_rows(fed: DataFrame, keys: list[str]) -> Proof:
    """`fed` is what Spark's own feed would hand over."""
    return _add_proofs(_hash_rows(fed, keys).agg(*_build_sums()).collect())


def prove_files(fed: DataFrame, keys: list[str], uris: list[str]) -> tuple[Proof, list[str]]:
    """Also gives those of the files that have some of the rows."""
    # Grouping by the name itself would take several times as long.
    file = F.xxhash64(F.crc32(F.input_file_name())).alias("file")
    found = _hash_rows(fed, keys, file).groupBy("file").agg(*_build_sums()).collect()
    hashes = (hash_keys([pa.array(map(spell, uris), pa.binary())]).view(np.int64) for spell in (str, to_metadata_path))
    is_read = np.any([np.isin(own, [row.file for row in found]) for own in hashes], axis=0)
    return _add_proofs(found), [uri for uri, own in zip(uris, is_read, strict=True) if own]


def _hash_rows(fed: DataFrame, keys: list[str], *more: Column) -> DataFrame:
    """As `Batch.compute_checksum` does in NumPy."""
    types = dict(fed.dtypes)
    words = (F.coalesce(F.crc32(key) if types[key] == "binary" else F.col(key), F.lit(NULL_WORD)) for key in keys)
    # This is the label's code, unless a score has one. The workers never give a score one, so then nothing matches.
    code = reduce(add, (F.col(name).cast("bigint") for name in types if "_code" in name))
    doubles = (F.coalesce(name, F.lit(float("nan"))) for name, kind in types.items() if kind == "double")
    return fed.select(F.xxhash64(*words, code, *doubles).alias("hash"), *more)


def _build_sums() -> list[Column]:
    return [F.count(F.lit(1)).alias("rows"), F.sum(F.col("hash").bitwiseAND(_SPAN - 1)).alias("checksum")]


def _add_proofs(found: list[Row]) -> Proof:
    return Proof(sum(row.rows for row in found), sum(row.checksum or 0 for row in found))
