"""What a worker makes of all that was sent to one address."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from spark_roc._kernels.arrays import BLOCK, OPS, Table, by_curve, concatenated, length, slices, take
from spark_roc._kernels.bands import band_errors, band_rows, whole_bands
from spark_roc._kernels.class_scores import ClassSweep
from spark_roc._kernels.clusters import cluster_sums, curve_sums, lot_sums
from spark_roc._kernels.facts import Facts
from spark_roc._kernels.families import Family
from spark_roc._kernels.keys import Keyed, Keys, distinct, gathered
from spark_roc._kernels.messages import Message, received, routed
from spark_roc._kernels.observations import completed, swapped
from spark_roc._kernels.pieces import Address, stored
from spark_roc._kernels.points import candidates, curve_rows, operating_points, origins_and_thinned, with_both_classes
from spark_roc._kernels.routes import Outside, Part, Routes
from spark_roc._kernels.shards import by_shard, summed
from spark_roc._kernels.sorting import ClassScores, collapsed, in_order
from spark_roc._kernels.sweeping import Block, placed, swept
from spark_roc._metrics.cautions import caution_terms
from spark_roc._metrics.clusters import error_columns, has_few_clusters
from spark_roc._metrics.comparison import SHIFT_SUMS, comparison_columns, curve_terms, shift_terms
from spark_roc._metrics.counts import SIDES, total_terms
from spark_roc._metrics.grid import grid_key
from spark_roc._metrics.group_auc import group_auc_columns, member_terms
from spark_roc._metrics.summary import Summary
from spark_roc._metrics.sweep import Terms
from spark_roc._model.keys import group_keys
from spark_roc._model.schema import bucket_columns, in_stored_order

# A curve's sums are many times the size of an observation, so a shard is finished this many observations at a time.
LOT = 1 << 17
_LOTS_OF_CLUSTERS = 8  # their sums are small, and each lot sends a piece to every shard


@dataclass
class Measurer:
    run_summary: Summary
    family: Family
    routes: dict[Family, Routes]
    facts: Facts
    slot: int = 0

    def __post_init__(self) -> None:
        settings = self.run_summary.settings
        whole = replace(self.run_summary, settings=settings.with_precision(settings.has_float32(self.family.score)))
        lesser = {"members": whole.of_members, "ovo": whole.of_members, "micro": whole.of_micro}
        self.summary = lesser.get(self.family.purpose, whole)
        self.settings = self.summary.settings
        self.sign = self.settings.target(self.family.score).sign

    def answer(self, address: Address, contents: list[Any]) -> Iterator[Message]:
        self.slot = address.slot
        if address.kind in ("clusters", "members"):
            parts = gathered([Keyed(*content) for content in contents])
            contents.clear()
            yield from self._sent("members", lot_sums(parts)) if address.kind == "clusters" else [self._mean(parts)]
        elif address.kind == "segments":
            same_keys, *tables = zip(*contents, strict=True)
            yield from self._finished(same_keys[0], *map(concatenated, tables))
        elif any(part for part, *_ in contents):
            part, clusters = received(contents)
            contents.clear()
            yield from self._sweep_part(part, clusters)

    def _sweep_part(self, part: Part, clusters: pa.Array | None) -> Iterator[Message]:
        keys, rows, outside = part
        if isinstance(rows, ClassScores):
            if outside and len(rows.pos) + len(rows.neg):
                block = ClassSweep(rows, outside.weights, self.summary, self.sign).sweep()
                yield from self._measure_blocks(keys, [block], outside)
                return
            rows = rows.to_table()
        for lot in Keyed(keys, collapsed(in_order(rows))).lots(LOT if clusters is None else LOT * _LOTS_OF_CLUSTERS):
            if self.family.purpose in ("baseline", "challenger", "clusters"):
                yield from self._placed(lot, outside, clusters)
            else:
                yield from self._measure_blocks(lot.keys, swept(lot.table, outside, self.summary, self.sign), outside)

    def _measure_blocks(self, keys: Keys, blocks: Iterable[Block], outside: Outside | None) -> Iterator[Message]:
        segments, points, bands = [], [], []
        for block in blocks:
            segments.append(block.segments)
            points.append(candidates(block.points, block.curves, self.settings, self.sign))
            bands.append(block.bands)
            if self.settings.points == "all":
                drawn = with_both_classes(block.points, block.curves)
                for rows in slices(length(drawn), 2 * BLOCK):
                    yield self._table("curve", keys, curve_rows(take(drawn, rows), block.curves, self.sign))
            if self.settings.method == "bucket" and self.family.purpose == "curves":
                counts = block.counts | {"bucket": grid_key(OPS, 0.0 - block.counts["rank"])}
                columns = {column: counts[count] for column, count in bucket_columns(self.settings).items()}
                yield self._table("buckets", keys, {"curve": counts["curve"], **columns})
        yield from self._passed_on(keys, outside, *map(concatenated, (segments, points, bands)))

    def _placed(self, lot: Keyed, outside: Outside | None, clusters: pa.Array | None) -> Iterator[Message]:
        (keys, observations), purpose = lot, self.family.purpose
        placements = placed(observations, outside)
        if purpose == "baseline":
            challenger = self.family._replace(purpose="challenger")
            carried = {f"baseline_{side}_above": placements[f"{side}_above"] for side in SIDES}
            repacked = Keyed(keys, swapped(observations) | carried)
            yield from routed("placements", challenger, self.routes[challenger], repacked, clusters)
            return
        if clusters is not None and (sums := cluster_sums(lot, placements, clusters, purpose == "challenger")):
            yield from self._sent("clusters", sums)
        if purpose == "challenger":
            found = completed(observations) | placements
            terms = shift_terms(found, self.settings) | curve_terms(found)
            yield from self._passed_on(keys, outside, by_curve(terms, SHIFT_SUMS, observations["curve"]))

    def _passed_on(self, keys: Keys, outside: Outside | None, *tables: Table) -> Iterator[Message]:
        if outside:
            yield Message("segments", self.family, outside.curve, (keys, *tables))
        else:
            yield from self._finished(keys, *tables)

    def _finished(self, keys: Keys, segments: Table, *points_and_bands: Table) -> Iterator[Message]:
        """From all the segments of some curves, in the order of the sweep."""
        if self.family.purpose == "challenger":
            sums = by_curve(segments, SHIFT_SUMS, segments["curve"])
            columns = comparison_columns(OPS, sums, self.settings)
            yield self._table("comparison", keys, {"curve": sums["curve"], **columns})
            return
        curves = by_curve(segments, self.summary.merges, segments["curve"])
        second = self.summary.second_terms(OPS, segments, take(curves, segments["curve"]))
        curves |= by_curve(second, self.summary.merges, segments["curve"])
        if self.family.purpose == "curves":
            yield from self._curve_tables(keys, curves, *points_and_bands)
        elif self.family.purpose == "micro":
            columns = self.summary.micro_columns(OPS, curves)
            yield self._table("pooled_classes", keys, {"curve": curves["curve"], **columns})
        else:
            yield from self._sent("members", summed(*distinct(keys[:-1], length(curves)), member_terms(OPS, curves)))

    def _curve_tables(self, keys: Keys, curves: Table, points: Table, bands: Table) -> Iterator[Message]:
        if self.settings.bands:
            bands = whole_bands(bands)
            curves["band_errors"] = band_errors(bands, length(curves))
            yield from (self._table("bands", keys, rows) for rows in band_rows(bands, curves, self.sign, self.settings))
        facts = total_terms(OPS, curves) | caution_terms(OPS, curves, self.settings)
        facts |= {"figure": self.summary.figure(OPS, curves)} | {
            name: curves[name] for name in ("positives", "negatives")
        }
        self.facts.note_curves(self.family.score, facts, length(curves))
        yield self._table("summary", keys, {"curve": curves["curve"], **self.summary.finish(OPS, curves)})
        if self.settings.points and length(kept := origins_and_thinned(points, curves, self.settings)):
            yield self._table("curve", keys, curve_rows(kept, curves, self.sign))
        if self.settings.at:
            chosen = concatenated(list(operating_points(points, curves, self.settings, self.sign)))
            yield self._table("operating_points", keys, chosen)

    def _sent(self, kind: str, sums: Keyed) -> Iterator[Message]:
        routes = self.routes[self.family]
        # Even one curve may have as many clusters as rows.
        shards = routes.shards + (routes.ranges if kind == "clusters" else 0)
        return (Message(kind, self.family, slot, tuple(part)) for slot, part in by_shard(sums, shards))

    def _mean(self, parts: Keyed) -> Message:
        """Over the members, the pairs of classes or the clusters of some curves."""
        purpose = self.family.purpose
        if purpose in ("clusters", "challenger"):
            keys, sums = curve_sums(parts)
            name, columns = "cluster_errors", error_columns(OPS, sums, purpose == "challenger", self.settings)
            if purpose == "clusters":
                self.facts.note_curves(self.family.score, {"few_clusters": has_few_clusters(OPS, sums)}, length(sums))
        else:
            keys, sums = summed(parts.keys, parts.table["curve"], parts.table)
            name, columns = "group_auc", group_auc_columns(OPS, sums)
            if purpose == "ovo":
                name, columns = "pooled_classes", {"ovo_auc": columns["auc_mean"]}
        return self._table(name, keys, {"curve": sums["curve"], **columns})

    def _table(self, name: str, keys: Keys, rows: Terms) -> Message:
        curve = rows.pop("curve")
        values = {"curve": curve, "order": rows.pop("order", None), **in_stored_order(name, rows)}
        values |= {"is_overall": self.family.is_overall, "score_position": self.family.score}
        columns = {name: np.broadcast_to(value, curve.shape) for name, value in values.items() if np.ndim(value)}
        constants = {name: value for name, value in values.items() if name not in columns}
        key_names = [] if self.family.is_overall else group_keys(self.settings)
        body = stored(Keyed(keys, columns).part(slice(None)), key_names, constants)
        return Message(name, self.family, self.slot, body)
