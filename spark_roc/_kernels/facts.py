"""Facts: the few numbers about a whole run that ride along with it, for each target."""

import json
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from spark_roc._kernels.arrays import MERGE_FUNCTIONS, merged
from spark_roc._kernels.observations import CHECKSUM_SPAN
from spark_roc._kernels.pieces import FACTS, Piece
from spark_roc._metrics.cautions import CAUTIONS
from spark_roc._metrics.counts import TOTALS
from spark_roc._metrics.sweep import Terms

_MERGES: dict[str, str] = {
    **TOTALS,
    **CAUTIONS,
    **dict.fromkeys(("input_rows", "input_bytes", "unlabelled", "checksum", "bytes", "undelivered"), "sum"),
    **dict.fromkeys(("figure", "positives", "negatives", "too_large", "most_seen"), "max"),
    "least_seen": "min",
    "unread": "any",  # why a worker could not read a file
}
# Python's own integers cannot overflow, which keeps the checksum exact.
_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {**MERGE_FUNCTIONS, "sum": operator.add, "or": operator.or_}
_FUNCTIONS["any"] = min


class Facts:
    def __init__(self, scores: int) -> None:
        self.by_score: list[dict[str, Any]] = [{} for _ in range(scores)]

    def note(self, score: int, facts: Mapping[str, Any]) -> None:
        known = self.by_score[score]
        for name, value in facts.items():
            known[name] = _FUNCTIONS[_MERGES[name]](known[name], value) if name in known else value

    def note_curves(self, score: int, terms: Terms, curves: int) -> None:
        self.note(score, {name: value[0] for name, value in merged(terms, _MERGES, np.zeros(1, int), curves).items()})

    def note_seen(self, checksum: int) -> None:
        """Says that some part of the result was made from rows with this checksum."""
        self.note(0, dict.fromkeys(("least_seen", "most_seen"), float(checksum)))

    def add(self, body: bytes) -> None:
        for score, facts in enumerate(json.loads(body)):
            self.note(score, facts)

    def to_piece(self, sender: int) -> Piece:
        return Piece(FACTS, sender, 0, json.dumps(self.by_score).encode())

    @property
    def input_rows(self) -> int:
        return int(self.by_score[0].get("input_rows", 0))

    @property
    def checksum(self) -> int:
        return int(self.by_score[0].get("checksum", 0) % CHECKSUM_SPAN)

    @property
    def is_one_input(self) -> bool:
        """False if a task ran twice on rows that differed, and each attempt fed a part of the result."""
        seen = {self.by_score[0].get(name, 0) for name in ("least_seen", "most_seen")}
        return seen == {self.checksum} and not self.by_score[0].get("undelivered")

    @property
    def is_too_large(self) -> bool:
        """Whether a range or shard had more than a worker may hold, so that nothing of this round can be used."""
        return any(facts.get("too_large") for facts in self.by_score)
