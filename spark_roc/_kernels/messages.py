"""Messages: what one step has for an address of a later one, before it is packed into a piece."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_roc._kernels.arrays import Table, length
from spark_roc._kernels.buckets import count_buckets
from spark_roc._kernels.families import Family
from spark_roc._kernels.keys import Keyed, gathered
from spark_roc._kernels.observations import with_weighted_counts
from spark_roc._kernels.routes import Outside, Part, Routes
from spark_roc._kernels.sorting import ClassScores, collapse_many_ties
from spark_roc._model.settings import Settings


class Message(NamedTuple):
    kind: str
    family: Family
    slot: int
    content: Any  # plain tuples, since the executors cannot import our classes by name


def shrink_observations(family: Family, settings: Settings, observations: Table) -> Table:
    """Into buckets, or else without its ties if it has many."""
    if settings.method != "bucket":
        return collapse_many_ties(observations)
    is_stored = family.purpose == "curves"
    counts = count_buckets(observations, settings, with_sums=is_stored and settings.probability)
    return {name: column for name, column in counts.items() if is_stored or name not in ("lowest", "highest")}


def routed(
    kind: str, family: Family, routes: Routes, observations: Keyed, clusters: pa.Array | None
) -> Iterator[Message]:
    for slot, (keys, rows, outside) in routes.split(observations, to_all=kind == "observations"):
        own = None
        if isinstance(rows, ClassScores):
            sent: Any = tuple(rows) if len(rows.pos) or len(rows.neg) or rows.dropped else None
        else:
            own = clusters.take(rows.pop("cluster")) if clusters is not None and "cluster" in rows else None
            sent = rows if length(rows) else None
        yield Message(kind, family, slot, (sent and (keys, sent), outside and tuple(outside), own))


def received(contents: list[Any]) -> tuple[Part, pa.Array | None]:
    """All that was routed to one address, as one. Some of it must have observations."""
    outside = _added([Outside(*outside) for _, outside, _ in contents if outside])
    sent = [part for part, *_ in contents if part]
    if all(isinstance(rows, tuple) for _, rows in sent):
        pos, neg, dropped = zip(*(rows for _, rows in sent), strict=True)
        return Part(sent[0][0], ClassScores(np.concatenate(pos), np.concatenate(neg), sum(dropped)), outside), None
    parts = [Keyed(keys, ClassScores(*rows).to_table() if isinstance(rows, tuple) else rows) for keys, rows in sent]
    if any("pos_rows" in part.table for part in parts):
        parts = [Keyed(keys, with_weighted_counts(table)) for keys, table in parts]
    keys, table = gathered(parts)
    if not (clusters := [own for part, _, own in contents if part and own is not None]):
        return Part(keys, table, outside), None
    return Part(keys, table | {"cluster": np.arange(length(table))}, outside), pa.concat_arrays(clusters)


def _added(outsides: list[Outside]) -> Outside | None:
    if not outsides:
        return None
    return Outside(outsides[0].curve, np.cumsum([outside.weights for outside in outsides], axis=0)[-1])
