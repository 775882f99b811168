"""Keeping a run's finished pieces, and making DataFrames of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.arrow.feed import Feed
from spark_roc._engines.arrow.rows import PIECE_ORDER, as_ddl, as_pieces, as_schema, shuffled
from spark_roc._engines.publishing import Draft
from spark_roc._kernels.facts import Facts
from spark_roc._kernels.pieces import KIND_SHIFT, KINDS, ROW_BYTES, Address, Piece, from_rows, restored
from spark_roc._model.keys import group_keys
from spark_roc._model.schema import MEASURED_COLUMNS, TYPES
from spark_roc._model.settings import Settings

# Compressed. A table goes back to Spark inside a plan, and a message of Spark Connect holds 128 MiB.
MOST_BYTES = 64 << 20


@dataclass(frozen=True)
class Held:
    """The pieces that are on the driver. The facts come first, and the largest tables last."""

    pieces: list[Piece]
    first_missing: int = len(KINDS)  # pieces of this kind and later ones did not fit
    rest: DataFrame | None = None  # the rows of all pieces, for the tables that did not fit
    is_lazy: bool = False  # using `rest` reads the input again

    @classmethod
    def collect(cls, rows: DataFrame) -> "Held":
        most = MOST_BYTES // ROW_BYTES
        # Without the coalesce, every task would send its own first rows to the driver.
        found = sorted(rows.orderBy(*PIECE_ORDER).limit(most + 1).coalesce(1).collect())
        return cls(as_pieces(found), len(KINDS) if len(found) <= most else found[-1].address >> KIND_SHIFT)

    @classmethod
    def collect_from_scratch(cls, rows: DataFrame) -> "Held":
        """A large table is used sooner from where it lies, so half of the cap will do."""
        sizes = sorted(rows.groupBy(_kind()).count().collect())
        totals = accumulate(size * ROW_BYTES for _, size in sizes)
        too_large = (kind for (kind, _), total in zip(sizes, totals, strict=True) if total > MOST_BYTES / 2)
        first_missing = max(next(too_large, len(KINDS)), KINDS.index("facts") + 1)
        return cls(as_pieces(sorted(rows.where(_kind() < first_missing).collect())), first_missing, rows)

    def has(self, kind: str) -> bool:
        return KINDS.index(kind) < self.first_missing

    def facts(self, scores: int) -> Facts:
        facts = Facts(scores)
        for body in self._bodies("facts"):
            facts.add(body)
        return facts

    def table(self, name: str, feed: Feed, settings: Settings) -> Draft:
        groups = {key: feed.keys[key] for key in group_keys(settings)}
        types = {key: coding.type for key, coding in groups.items()}
        types |= {"is_overall": "boolean", "score_position": "int", "order": "double"}
        types |= {column: TYPES[column] for column in MEASURED_COLUMNS[name]}
        if self.has(name):
            source = feed.spark.range(1, numPartitions=1)
            restore = partial(_from_the_driver, self._bodies(name), as_schema(types))
        else:
            assert self.rest is not None
            source = shuffled(self.rest.where(_kind() == KINDS.index(name)))
            restore = partial(_from_spark, as_schema(types))
        table = source.mapInArrow(restore, as_ddl(types))
        if groups:
            table = table.withColumns({key: coding.decode(F.col(key)) for key, coding in groups.items()})
        return Draft(table, is_collected=self.has(name))

    def _bodies(self, kind: str) -> list[bytes]:
        return [piece.body for piece in self.pieces if Address.of(piece.address).kind == kind]


def _kind() -> Column:
    return F.shiftright("address", KIND_SHIFT)


def _from_the_driver(
    bodies: list[bytes], schema: pa.Schema, one_row: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for _ in one_row:
        yield from restored(bodies, schema)


def _from_spark(schema: pa.Schema, rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return restored((piece.body for piece in from_rows(rows)), schema)
