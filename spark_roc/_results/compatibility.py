"""What must be the same in results before they are added up, or stand side by side."""

from collections.abc import Callable, Sequence

from pyspark.sql import types as T

from spark_roc._config.arguments import format_tags
from spark_roc._config.messages import SparkRocError
from spark_roc._config.settings import Settings
from spark_roc._results.result import Result
from spark_roc._rows import labels


def describe_counting(settings: Settings) -> dict[str, object]:
    """A result without labels says nothing of them."""
    of_scores: dict[str, object] = {
        **{name: getattr(settings, name) for name in ("score_index", "weight", "weight_kind")},
        "classes": sorted(settings.classes),
        "column for each class": settings.has_column_per_class
        and dict(zip(settings.classes, settings.score, strict=True)),
    }
    positive = None if settings.positive is None else labels.normalize_label(settings.positive)
    of_labels: dict[str, object] = {"label": settings.label, "trials": settings.trials, "positive": positive}
    return of_labels | of_scores if settings.has_labels else of_scores


def list_group_types(result: Result) -> list[T.DataType]:
    fields = result.tables["summary"].schema.fields[len(result.settings.tags) :]
    return [field.dataType for field in fields[: len(result.settings.groups)]]


def describe_grouping(result: Result) -> dict[str, object]:
    return {
        "group_by": result.settings.group_by,
        "slices": result.settings.slices,
        "group type": [kind.simpleString() for kind in list_group_types(result)],
    }


def require_alike(
    parts: Sequence[Result], describe: Callable[[Result], dict[str, object]], verb: str, mend: str
) -> None:
    """A setting that a part does not state may be anything. So may all about a result without rows."""
    seen: dict[str, tuple[object, int]] = {}
    for at in (at for at, part in enumerate(parts) if not part.is_empty):
        for name, value in describe(parts[at]).items():
            first, other = seen.setdefault(name, (value, at))
            if value != first:
                raise SparkRocError(
                    f"Result {name_part(parts, at)} cannot be {verb} with result {name_part(parts, other)}: its "
                    f"{name} is "
                    f"{value!r}, not {first!r}. {mend}"
                )


def name_part(parts: Sequence[Result], at: int) -> str:
    run = parts[at].runs[0]
    is_by_position = all(len(part.runs) == 1 for part in parts)
    return (str(at + 1) if is_by_position else run.id) + (f" ({format_tags(run.tags)})" if run.tags else "")
