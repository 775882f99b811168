"""Which tables a run has, and their keys.

A curve's key is its group values, whether it pools all groups, and the position of its target.
"""

from spark_roc._config.schema import BUCKET_COUNTS, BUCKET_SUMS, list_group_names
from spark_roc._config.settings import Settings

MEMBER = "member"  # the value of `within`, which keys the curves behind `group_auc` too
CLUSTER = "cluster"
CLASS_POSITION = "class_position"  # of a label that is one class


def list_group_keys(settings: Settings) -> list[str]:
    return [f"group{position}" for position in range(len(settings.group_by))]


def list_tag_keys(settings: Settings) -> list[str]:
    """The engines know nothing of these: they are put before the finished tables."""
    return [f"tag{position}" for position in range(len(settings.tags))]


def list_leading_keys(settings: Settings) -> list[str]:
    return [*list_tag_keys(settings), *list_group_keys(settings)]


def list_row_keys(settings: Settings) -> list[str]:
    """One for each of the settings' `group_columns`."""
    more = {MEMBER: settings.within, CLUSTER: settings.cluster}
    return [*list_group_keys(settings), *(key for key, name in more.items() if name is not None)]


def list_class_flags(settings: Settings) -> list[str]:
    """The columns that say whether a row is of each class."""
    return [f"is_class{position}" for position in range(len(settings.classes))]


def list_curve_keys(settings: Settings) -> list[str]:
    return [*list_group_keys(settings), "is_overall", "score_position"]


def list_measured_tables(settings: Settings) -> list[str]:
    asked = {
        "summary": True,
        "curve": settings.points,
        "operating_points": settings.at,
        "bands": settings.bands,
        "comparison": settings.baseline is not None,
        "buckets": settings.method == "bucket",
        "group_auc": settings.within is not None,
        "cluster_errors": settings.cluster is not None,
        "pooled_classes": {"micro", "ovo"} & set(settings.averages),
    }
    return [name for name, is_asked in asked.items() if is_asked]


def map_bucket_columns(settings: Settings) -> dict[str, str]:
    return BUCKET_COUNTS | (BUCKET_SUMS if settings.probability else {})


def list_leading_names(settings: Settings) -> list[str]:
    return [*(tag.name for tag in settings.tags), *list_group_names(settings.group_by)]


def list_own_keys(table: str, settings: Settings) -> list[str]:
    """Those that follow the groups."""
    return ["is_overall", "score_column", *(["class"] if settings.classes and table != "averages" else [])]
