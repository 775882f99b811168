"""From placed observations to the sums of clusters, of lots of clusters, and of curves."""

import numpy as np
import pyarrow as pa

from spark_roc._kernels.arrays import OPS, Table, length, take
from spark_roc._kernels.keys import Keyed, distinct, keys_at
from spark_roc._kernels.shards import summed
from spark_roc._metrics.clusters import cluster_terms, lot_terms, pair_terms


def cluster_sums(observations: Keyed, placements: Table, clusters: pa.Array, is_difference: bool) -> Keyed | None:
    """The cluster becomes the last key. None if no observation has weight."""
    keys, table = observations
    terms = pair_terms(table | placements, is_difference) | {name: table[name] for name in ("curve", "cluster")}
    has_weight = (table["pos"] + table["neg"]).astype(bool, copy=False)
    if not length(terms := terms if has_weight.all() else take(terms, has_weight)):
        return None
    curves = [pa.array(terms["curve"].astype(np.int64))] if keys else []
    own, numbers = distinct([*curves, clusters.take(terms.pop("cluster"))], length(terms))
    return summed([*(keys_at(keys, own[0].to_numpy()) if keys else []), own[-1]], numbers, terms)


def lot_sums(parts: Keyed) -> Keyed:
    """From all the parts of some clusters: one lot for each curve."""
    keys, clusters = summed(parts.keys, parts.table["curve"], parts.table)
    groups, curve = distinct(keys[:-1], length(clusters))
    lots = summed(groups, curve, clusters).table
    return summed(groups, curve, cluster_terms(OPS, clusters, take(lots, curve)))


def curve_sums(lots: Keyed) -> Keyed:
    keys, table = lots
    curves = summed(keys, table["curve"], table).table
    return summed(keys, table["curve"], lot_terms(OPS, table, take(curves, table["curve"])))
