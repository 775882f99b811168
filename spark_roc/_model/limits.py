"""The most that one run takes. docs/input.md says what has been tried below these."""

from spark_roc._model.errors import SparkRocError, warn

MOST_THINNED_POINTS = 1_000_000
MOST_BANDS = 1_000
_MOST = {"score columns": 10_000, "challengers": 200, "rules": 10_000, "group columns": 5_000}
_MOST |= {"tags": 100, "classes": 1_000, "classes for ovo": 100, "scores, counting one for each class": 10_000}
_WIDE = 1_000


def within_limit(what: str, count: int, mend: str = "Split them over several runs.") -> None:
    if count > _MOST[what]:
        raise SparkRocError(f"There are {count:,} {what}, and a run takes at most {_MOST[what]:,}. {mend}")


def warn_if_wide(scores: int, group_columns: int) -> None:
    """Not refused, since version 1.0 completes some such runs."""
    if (count := max(scores, group_columns)) > _WIDE:
        warn(
            f"There are {count:,} {'scores' if count == scores else 'group columns'}. Past {_WIDE:,}, Spark's planning "
            "grows with the square of their number. Split the scores over several runs, or join the group columns "
            "into one struct."
        )
