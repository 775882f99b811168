"""A curve's key: its group values, whether it pools all groups, and the position of its target."""

from spark_roc._model.settings import Settings

MEMBER = "member"  # the value of `within`, which keys the curves behind `group_auc` too
CLUSTER = "cluster"
CLASS_POSITION = "class_position"  # of a label that is one class


def group_keys(settings: Settings) -> list[str]:
    return [f"group{position}" for position in range(len(settings.group_by))]


def tag_keys(settings: Settings) -> list[str]:
    """The engines know nothing of these: they are put before the finished tables."""
    return [f"tag{position}" for position in range(len(settings.tags))]


def leading_keys(settings: Settings) -> list[str]:
    return [*tag_keys(settings), *group_keys(settings)]


def row_keys(settings: Settings) -> list[str]:
    """One for each of the settings' `group_columns`."""
    more = {MEMBER: settings.within, CLUSTER: settings.cluster}
    return [*group_keys(settings), *(key for key, name in more.items() if name is not None)]


def class_flags(settings: Settings) -> list[str]:
    """The columns that say whether a row is of each class."""
    return [f"is_class{position}" for position in range(len(settings.classes))]


def curve_keys(settings: Settings) -> list[str]:
    return [*group_keys(settings), "is_overall", "score_position"]
