"""The most that one run takes."""

from spark_roc._model.errors import SparkRocError

MOST_THINNED_POINTS = 1_000_000
MOST_BANDS = 1_000
_MOST = {"score columns": 10_000, "challengers": 200, "rules": 10_000, "group columns": 5_000}
_MOST |= {"tags": 100, "classes": 1_000, "classes for ovo": 100, "scores, counting one for each class": 10_000}


def within_limit(what: str, count: int, mend: str = "Split them over several runs.") -> None:
    if count > _MOST[what]:
        raise SparkRocError(f"There are {count:,} {what}, and a run takes at most {_MOST[what]:,}. {mend}")
