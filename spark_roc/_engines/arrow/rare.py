"""When the way for few positives pays, and its two reads on Spark."""

import pickle

import numpy as np

from spark_roc._engines.arrow.holding import Held
from spark_roc._engines.arrow.parquet_feed import ParquetFeed
from spark_roc._engines.arrow.rows import PIECE_ROWS, as_pieces, shuffled
from spark_roc._kernels import rare
from spark_roc._kernels.arrays import Table
from spark_roc._kernels.facts import Facts
from spark_roc._kernels.observations import Flush
from spark_roc._kernels.pieces import FACTS
from spark_roc._metrics.summary import Summary
from spark_roc._model.errors import INPUT_CHANGED, ShortcutError, SparkRocError
from spark_roc._model.progress import log, phase

LEAST_ROWS, MOST_SHARE = 5_000_000, 0.03
# Each task sends a count for each edge, and one task adds them all up.
_ROWS_PER_EDGE, _MOST_ROWS = 8, 5_000_000_000
_LEAST_DISTINCT_SHARE = 0.5


def measured_without_shuffle(feed: ParquetFeed, summary: Summary) -> Held | None:
    """None if this way does not pay, or proves not to."""
    settings = summary.settings
    is_one_curve = settings.target_count == 1 and not settings.group_columns and not settings.weighted
    needs_every_score = settings.points == "all" or settings.bands or settings.probability
    if not is_one_curve or settings.method != "exact" or needs_every_score:
        return None
    sample = Flush([feed.first_rows()[0]], settings).observations(rare.FAMILY).table
    share, negatives = sample["pos"].mean(), sample["rank"][sample["neg"]]
    # The negatives near the points should fill a quarter of the cap.
    edges = max(4 * 8 * feed.rows * settings.thinned_points // rare.MOST_BYTES, 20 * settings.thinned_points, 100)
    is_rare = share <= MOST_SHARE and 8 * max(share * feed.rows, edges) <= rare.MOST_BYTES
    # Many ties collapse before the shuffle, and then one read is faster.
    is_distinct = len(np.unique(negatives[np.isfinite(negatives)])) > _LEAST_DISTINCT_SHARE * len(sample["rank"])
    if not (is_rare and is_distinct and LEAST_ROWS <= feed.rows <= _MOST_ROWS):
        return None

    first = rare.first_read(settings, negatives, edges)
    gathered, facts = _counted(feed, first, "Gathering the positives, which are few")
    try:
        second = rare.second_read(first, gathered)
    except ShortcutError as reason:
        log.info("all rows are sorted after all, because %s", reason)
        return None
    counts, again = _counted(feed, second, "Counting the negatives between them")
    if (again.input_rows, again.checksum) != (facts.input_rows, facts.checksum):
        raise SparkRocError(INPUT_CHANGED)
    return Held(rare.finished(summary, second, counts, gathered["kept"], facts))


def _counted(feed: ParquetFeed, read: rare.Read, name: str) -> tuple[Table, Facts]:
    phase(name, reads_input=True)
    of_tasks = feed.pieces(read.on_executor, least_task_rows=_ROWS_PER_EDGE * len(read.edges))
    pieces = as_pieces(shuffled(of_tasks).mapInArrow(rare.add_up, PIECE_ROWS).collect())
    feed.check_all_read(facts := Held(pieces).facts(1))
    (counts,) = (pickle.loads(piece.body) for piece in pieces if piece.address != FACTS)
    return counts, facts
