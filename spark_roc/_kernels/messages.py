"""Messages: what one step has for an address of a later one, before it is packed into a piece."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_roc._kernels.arrays import Table, length
from spark_roc._kernels.buckets import in_buckets
from spark_roc._kernels.compacting import compacted, expanded
from spark_roc._kernels.families import Family
from spark_roc._kernels.keys import Keyed, gathered
from spark_roc._kernels.observations import with_weighted_counts
from spark_roc._kernels.routes import Outside, Routes
from spark_roc._model.settings import Settings


class Message(NamedTuple):
    kind: str
    family: Family
    slot: int
    content: Any  # plain tuples, since the executors cannot import our classes by name


def graded(family: Family, settings: Settings, observations: Table) -> Table:
    if settings.method != "bucket":
        return observations
    is_stored = family.purpose == "curves"
    return in_buckets(observations, with_ends=is_stored, with_sums=is_stored and settings.probability)


def routed(
    kind: str, family: Family, routes: Routes, observations: Keyed, clusters: pa.Array | None, settings: Settings
) -> Iterator[Message]:
    for slot, part, outside in routes.pieces(observations, kind == "observations", partial(graded, family, settings)):
        own = clusters.take(part.table.pop("cluster")) if clusters is not None and "cluster" in part.table else None
        compact = compacted(part) if length(part.table) else None
        yield Message(kind, family, slot, (compact, outside and tuple(outside), own))


def received(contents: list[Any]) -> tuple[Keyed, Outside | None, pa.Array | None]:
    """All that was routed to one address, as one. Some of it must have observations."""
    parts = [expanded(part) for part, *_ in contents if part]
    if any("pos_rows" in part.table for part in parts):
        parts = [Keyed(keys, with_weighted_counts(table)) for keys, table in parts]
    observations, outside = gathered(parts), _added([Outside(*outside) for _, outside, _ in contents if outside])
    if not (clusters := [own for part, _, own in contents if part and own is not None]):
        return observations, outside, None
    observations.table["cluster"] = np.arange(length(observations.table))
    return observations, outside, pa.concat_arrays(clusters)


def _added(outsides: list[Outside]) -> Outside | None:
    if not outsides:
        return None
    weights = np.cumsum([outside.weights for outside in outsides], axis=0)[-1]
    return Outside(outsides[0].curve, max(outside.thresholds for outside in outsides), weights)
