"""From Arrow batches to observations.

An observation has `curve`, `rank` (which rises as the score falls) and the weights `pos` and `neg`. Tied ones can be
collapsed into one. Any other count is carried only where it cannot be derived from these. With clusters,
`cluster` is the position of the row's own in an array that travels beside the table.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from spark_roc._kernels import pooled_classes
from spark_roc._kernels.arrays import BLOCK, Array, Table, scrambled, slices
from spark_roc._kernels.families import Family, families
from spark_roc._kernels.keys import Keyed, Keys, distinct, hashes
from spark_roc._metrics.counts import SIDES, unweighted_counts, weighted_counts
from spark_roc._model.keys import CLUSTER, row_keys
from spark_roc._model.marks import is_positive
from spark_roc._model.settings import Settings
from spark_roc._model.weights import class_weights

FLUSH_ROWS, FLUSH_BYTES = 1_000_000, 32 << 20
CHECKSUM_SPAN = 1 << 52  # a double holds it exactly


class Flush:
    """As many input rows as a worker sorts at once."""

    def __init__(self, batches: list[pa.RecordBatch], settings: Settings) -> None:
        rows = pa.Table.from_batches(batches)
        self.rows, self.bytes, self._settings = rows.num_rows, rows.nbytes, settings
        keys = {name: rows[name] for name in row_keys(settings)}
        # One of Spark's settings makes it send bytes as large_binary.
        self._keys = {
            name: (key if key.type == pa.int64() else key.cast(pa.binary())).combine_chunks()
            for name, key in keys.items()
        }
        self._columns = {name: _as_numpy(rows[name]) for name in rows.column_names if name not in self._keys}
        self.clusters = self._keys.get(CLUSTER)
        self._distinct: dict[tuple[str, ...], tuple[Keys, Array]] = {}

    def checksum(self) -> int:
        """A sum over the rows, so that neither their order nor their partitions matter."""
        keys, curve = self._curves(list(self._keys))
        of_keys, total = hashes(keys), 0
        for rows in slices(self.rows, BLOCK):
            found = of_keys[curve[rows]] if keys else of_keys
            for column in (column[rows] for column in self._columns.values()):
                # The marks come first, and are mixed in with the doubles that follow.
                is_marks = column.itemsize < 8
                found = _with_marks(found, column) if is_marks else scrambled(found ^ column.view(np.uint64))
            total += int(found.sum())
        return total % CHECKSUM_SPAN

    def unlabelled(self) -> int:
        return int(self.rows - np.count_nonzero(self._columns["label_mark"]))

    def scores(self, score: int) -> Array:
        """NaN where the row is invalid."""
        return np.asarray(self._columns[f"score{score}"])

    def marks(self, score: int) -> int:
        seen = (self._columns.get(name, np.zeros(1, int)) for name in ("label_mark", f"score_mark{score}"))
        return int(np.bitwise_or(*map(np.bitwise_or.reduce, seen)))

    def observations(self, family: Family) -> Keyed:
        settings, score = self._settings, self.scores(family.score)
        if family.purpose in ("micro", "ovo"):
            each = [Family("curves", family.score + at, family.is_overall) for at in range(len(settings.classes))]
            pool = pooled_classes.micro if family.purpose == "micro" else pooled_classes.one_against_one
            return pool(list(map(self.observations, each)))
        own_class = settings.target(family.score).class_position
        is_valid, is_of_class = score == score, self._columns.get(f"is_class{own_class}")
        if settings.weighted:
            pos, neg = (np.where(is_valid, self._columns[side], 0.0) for side in SIDES)
            if is_of_class is not None:
                pos, neg = class_weights(np.where, is_of_class, pos, settings)
            table = {"rows": is_valid}
        else:
            pos = is_valid & (is_positive(self._columns["label_mark"]) if is_of_class is None else is_of_class)
            neg, table = is_valid & ~pos, {}
        if not is_valid.all():
            table["rows_dropped"] = ~is_valid

        def with_weight(scores: Array) -> Array:
            return scores if has_weight.all() else np.where(has_weight, scores, math.nan)

        has_weight = (pos + neg).astype(bool, copy=False)
        table["rank"] = ranks(with_weight(score))
        if family.purpose in ("baseline", "challenger"):
            table["other"] = ranks(with_weight(self.scores(own_class)))
        if self.clusters is not None and family.purpose in ("clusters", "baseline", "challenger"):
            table["cluster"] = np.arange(self.rows)
        keys, curve = self._curves(family.keys(settings))
        table |= {"curve": curve, "pos": pos, "neg": neg}
        return Keyed(keys, swapped(table) if family.purpose == "baseline" else table)

    def _curves(self, names: list[str]) -> tuple[Keys, Array]:
        if tuple(names) not in self._distinct:
            self._distinct[tuple(names)] = distinct([self._keys[name] for name in names], self.rows)
        return self._distinct[tuple(names)]


def flushes(batches: Iterable[pa.RecordBatch], settings: Settings) -> Iterator[Flush]:
    # However many rows a flush has, they fill about the same buckets.
    most_rows = FLUSH_ROWS * (4 if settings.method == "bucket" else 1)
    if (copies := max(family.copies(settings) for family in families(settings))) > 1:
        most_rows = 2 * FLUSH_ROWS // copies
    waiting, rows, size = [], 0, 0
    for batch in batches:
        waiting.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= most_rows or size >= FLUSH_BYTES:
            yield Flush(waiting, settings)
            waiting, rows, size = [], 0, 0
    if rows:
        yield Flush(waiting, settings)


def ranks(scores: Array) -> Array:
    """Rows without a score rank last. They have no weight, so they change no threshold that they tie with."""
    found = np.asarray(0.0 - scores)
    return np.fmin(found, math.inf, out=found) if np.isnan(found.min(initial=0.0)) else found


def _as_numpy(column: pa.ChunkedArray) -> Array:
    """Joined by NumPy, whose memory is reused. Arrow's goes back to the system, and must be paged in anew."""
    chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks]
    return np.asarray(chunks[0]) if len(chunks) == 1 else np.concatenate(chunks)


def _with_marks(hashes: Array, marks: Array) -> Array:
    words = marks.astype(np.uint64)
    words += hashes
    words *= np.uint64(0xD6E8FEB86659FD93)
    return words


def swapped(pairs: Table) -> Table:
    return pairs | {"rank": pairs["other"], "other": pairs["rank"]}


def with_weighted_counts(observations: Table) -> Table:
    """Weighted observations have `rows`. Their other counts follow from the weights until ties are collapsed."""
    if "rows" in observations and "pos_rows" not in observations:
        return observations | weighted_counts(observations["pos"], observations["neg"])
    return observations


def completed(observations: Table) -> Table:
    """With every count, as doubles. The scores are NaN where there is no weight."""
    columns = with_weighted_counts(observations).items()
    counts = {name: column.astype(float, copy=False) for name, column in columns if name != "curve"}
    weight = counts["pos"] + counts["neg"]
    score = 0.0 - counts["rank"] if weight.all() else np.where(weight > 0, 0.0 - counts["rank"], math.nan)
    derived = {"rows": weight, "rows_dropped": np.zeros(1), "lowest": score, "highest": score}
    return {"curve": observations["curve"], **derived, **unweighted_counts(counts), **counts}
