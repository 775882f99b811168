"""Sums by key, and the shard that is to add each key's sums up."""

from collections.abc import Iterator

import numpy as np

from spark_roc._kernels.arrays import Array, Table, run_starts, stable_order, take
from spark_roc._kernels.keys import Keyed, Keys, hashes, keys_at
from spark_roc._metrics.sweep import Terms


def summed(keys: Keys, curve: Array, terms: Terms) -> Keyed:
    """One row for each key."""
    count, curve = len(keys[0]) if keys else 1, curve.astype(np.intp)
    own = {name: np.broadcast_to(term, curve.shape) for name, term in terms.items() if name != "curve"}
    sums: Table = {name: np.bincount(curve, term, count) for name, term in own.items()}
    return Keyed(keys, {"curve": np.arange(count), **sums})


def by_shard(sums: Keyed, shards: int) -> Iterator[tuple[int, Keyed]]:
    slots = hashes(sums.keys) % np.uint64(max(shards, 1))
    order = stable_order(slots)
    for rows in np.split(order, run_starts(slots[order])[1:]):
        curve = np.arange(len(rows), dtype=np.min_scalar_type(len(rows)))
        yield int(slots[rows[0]]), Keyed(keys_at(sums.keys, rows), take(sums.table, rows) | {"curve": curve})
