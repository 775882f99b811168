"""The steps of a run, each from pieces to pieces. Spark shuffles between them; for a small input a sort does.

    batches -> observations -> (placements ->) (clusters ->) segments -> (members ->) tables

A shard holds whole curves, so it finishes them at once. Only ranges send segments on.
"""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter, itemgetter

import numpy as np
import pyarrow as pa

from spark_roc._kernels.buckets import bucket_ranks
from spark_roc._kernels.facts import Facts
from spark_roc._kernels.families import Family, families
from spark_roc._kernels.keys import Keyed
from spark_roc._kernels.measuring import Measurer
from spark_roc._kernels.messages import Message, routed, shrink_observations
from spark_roc._kernels.observations import CHECKSUM_SPAN, Flush, flushes, ranks
from spark_roc._kernels.pieces import FACTS, KINDS, Address, Piece, as_rows, from_rows, name_sender, reusing_memory
from spark_roc._kernels.routes import Routes, fixed_edges, plan_routes
from spark_roc._metrics.summary import Summary
from spark_roc._model.errors import INPUT_CHANGED

MOST_PARTS = 20_000


@dataclass
class Run:
    summary: Summary
    routes: dict[Family, Routes]
    most_bytes: int | None = None  # of one range or shard
    checksum: int | None = None  # what the rows must add up to, if they were read before

    def __post_init__(self) -> None:
        self._families = list(self.routes)
        self._positions = {family: position for position, family in enumerate(self._families)}

    @classmethod
    def in_one_shard(cls, summary: Summary) -> "Run":
        return cls(summary, dict.fromkeys(families(summary.settings), Routes()))

    @classmethod
    def planned(cls, summary: Summary, sample: pa.RecordBatch, parts: int, most_bytes: int | None) -> "Run":
        """With about `parts` ranges and as many shards for each family."""
        settings = summary.settings
        flush, routes, planned = Flush([sample], settings), {}, families(settings)
        with np.errstate(all="ignore"):
            for family in planned:
                edges = fixed_edges(flush.scores(family.ranked_by(settings)))
                # Every flush sends every range a piece, so hundreds of families get fewer edges each.
                edges = edges[:: len(edges) * len(planned) // MOST_PARTS + 1]
                keys, table = flush.observations(family)
                ranked = bucket_ranks(edges, settings) if settings.method == "bucket" else ranks(edges)
                own_parts = min(parts * family.copies(settings), MOST_PARTS)
                routes[family] = plan_routes(
                    Keyed(keys, shrink_observations(family, settings, table)), own_parts, ranked
                )
        return cls(summary, routes, most_bytes)

    @property
    def steps(self) -> list[str]:
        settings = self.summary.settings
        has_ranges = any(routes.ranges for routes in self.routes.values())
        has_clusters = settings.cluster is not None
        has_members = settings.within is not None or has_clusters or "ovo" in settings.averages
        is_needed = (True, settings.baseline is not None, has_clusters, has_ranges, has_members)
        return [kind for kind, needed in zip(KINDS, is_needed, strict=False) if needed]

    def locally(self, batches: Iterable[pa.RecordBatch]) -> list[Piece]:
        # Formulas are worked out for every row before `where` picks, and weights that overflow are refused later.
        with np.errstate(all="ignore"):
            pieces = list(self.first_step(0, batches))
            for kind in self.steps:
                pieces = list(self.step(kind, 0, sorted(pieces, key=attrgetter("address", "sender"))))
        return pieces

    def on_executor(
        self, kind: str | None, partition: int, batches: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """One step for `mapInArrow`. The first has no kind."""
        reusing_memory()
        with np.errstate(all="ignore"):
            yield from as_rows(
                self.first_step(partition, batches) if kind is None else self.step(kind, partition, from_rows(batches))
            )

    def first_step(self, partition: int, batches: Iterable[pa.RecordBatch]) -> Iterator[Piece]:
        """Split each flush, and send every range and shard its piece, even an empty one."""
        settings = self.summary.settings
        facts = Facts(settings.target_count)
        for number, flush in enumerate(flushes(batches, settings)):
            sender, checksum = name_sender(partition, number), flush.checksum()
            facts.note(0, {"input_rows": flush.rows, "input_bytes": flush.bytes, "checksum": checksum})
            facts.note(0, {"unlabelled": flush.unlabelled()})
            for family, routes in self.routes.items():
                facts.note(family.score, {"marks": flush.marks(family.score)})
                if family.purpose != "challenger":
                    keys, table = flush.observations(family)
                    observations = Keyed(keys, shrink_observations(family, settings, table))
                    messages = routed("observations", family, routes, observations, flush.clusters)
                    yield from (self._piece(message, sender, checksum) for message in messages)
        yield facts.to_piece(name_sender(partition, 0))

    def step(self, kind: str, partition: int, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """Deal with the pieces of one kind, and pass the others on."""
        facts = Facts(self.summary.settings.target_count)
        # A range may prove too large in only one of two attempts. Counting what is sent and received shows that.
        if kind != self.steps[0]:
            pieces = _counted(pieces, facts, -1)
        answers = self._answers(kind, pieces, facts)
        yield from answers if kind == self.steps[-1] else _counted(answers, facts, 1)
        yield facts.to_piece(name_sender(partition, 0))

    def _answers(self, kind: str, pieces: Iterable[Piece], facts: Facts) -> Iterator[Piece]:
        for number, own in groupby(pieces, attrgetter("address")):
            if number == FACTS:
                for piece in own:
                    facts.add(piece.body)
            elif Address.of(number).kind == kind:
                yield from self._answer(Address.of(number), own, facts)
            else:
                for piece in own:
                    facts.note_seen(piece.checksum)
                    yield piece

    def _answer(self, address: Address, pieces: Iterable[Piece], facts: Facts) -> Iterator[Piece]:
        family = self._families[address.family]
        is_routed = address.kind in ("observations", "placements")
        most_bytes = self.most_bytes if is_routed else None
        kept, checksums, size = [], [], 0
        for piece in pieces:
            checksums.append(piece.checksum)
            if piece.body:
                size += len(piece.body)
                if most_bytes is None or size <= most_bytes:
                    kept.append((piece.checksum, pickle.loads(piece.body)))
        # A flush has seen only its own rows, and each later sender all of them.
        seen = {sum(checksums) % CHECKSUM_SPAN} if address.kind == "observations" else set(checksums)
        if self.checksum is not None and seen != {self.checksum}:
            raise RuntimeError(INPUT_CHANGED)
        for checksum in seen:
            facts.note_seen(checksum)
        is_too_large = most_bytes is not None and size > most_bytes
        facts.note(
            family.score, {"bytes": size / family.copies(self.summary.settings), "too_large": float(is_too_large)}
        )
        if is_too_large:
            return
        # In one order for all ranges, weights add up so that each range ends exactly where the next begins.
        contents = [content for _, content in sorted(kept, key=itemgetter(0))]
        kept.clear()
        for message in Measurer(self.summary, family, self.routes, facts).answer(address, contents):
            yield self._piece(message, address.number, checksum)

    def _piece(self, message: Message, sender: int, checksum: int) -> Piece:
        address = Address(message.kind, self._positions[message.family], message.slot)
        body = message.content if isinstance(message.content, bytes) else pickle.dumps(message.content, protocol=5)
        return Piece(address.number, sender, checksum, body)


def _counted(pieces: Iterable[Piece], facts: Facts, each: int) -> Iterator[Piece]:
    for piece in pieces:
        if piece.address != FACTS:
            facts.note(0, {"undelivered": each})
        yield piece
