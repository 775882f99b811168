"""Tags: constant keys that say which day or model a result is about."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any, NamedTuple, TypeAlias

from spark_roc._model.arguments import as_plain
from spark_roc._model.errors import SparkRocError
from spark_roc._model.limits import within_limit
from spark_roc._model.texts import described, listed, shortened

TagValue: TypeAlias = str | date | float | bool
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_PLAIN_TYPES = {bool: "boolean", int: "bigint", float: "double", str: "string"}


class Tag(NamedTuple):
    name: str
    type: str  # Spark's
    value: str | float | bool | None  # as in JSON, and cast to the type from there. None if it differs between runs.


Tags: TypeAlias = tuple[Tag, ...]


def as_tags(given: object) -> Tags:
    if given is None or (isinstance(given, tuple) and all(isinstance(each, Tag) for each in given)):
        return given or ()
    if not isinstance(given, Mapping) or not all(isinstance(name, str) and name.strip() for name in given):
        raise SparkRocError(f'tags must be a dict of names and values, like {{"model": "v7"}}, not {described(given)}.')
    within_limit("tags", len(given), "Leave out some.")
    return tuple(_tag(name, as_plain(value)) for name, value in given.items())


def tags_to_json(tags: Tags) -> dict[str, Any]:
    return {"tags": {tag.name: tag.value for tag in tags}, "tag_types": {tag.name: tag.type for tag in tags}}


def tags_from_json(stored: Mapping[str, Any]) -> Tags:
    return tuple(Tag(name, stored["tag_types"][name], value) for name, value in stored.get("tags", {}).items())


def side_by_side(each: Iterable[Tags]) -> Tags:
    """Every tag of several runs. It keeps its value if they all have that."""
    runs = [{tag.name.lower(): tag for tag in tags} for tags in each]
    found = []
    for name in dict.fromkeys(name for run in runs for name in run):
        own = {run[name] for run in runs if name in run}
        if len(kinds := sorted({f"{tag.name} ({tag.type})" for tag in own})) > 1:
            raise SparkRocError(f"The results spell or type a tag differently: {listed(kinds)}. Tag them alike.")
        tag = next(iter(own))
        found.append(tag if len(own) == 1 and all(name in run for run in runs) else tag._replace(value=None))
    return tuple(found)


def shown(tags: Tags) -> str:
    return ", ".join(shortened(f"{tag.name}={tag.value}") for tag in tags)


def _tag(name: str, value: object) -> Tag:
    if isinstance(value, str) and _ISO_DATE.fullmatch(value):
        with suppress(ValueError):
            value = date.fromisoformat(value)
    if value == value:  # neither NaN nor NaT
        if isinstance(value, datetime):
            if value.tzinfo is None:
                return Tag(name, "timestamp_ntz", value.isoformat())
            return Tag(name, "timestamp", value.astimezone(UTC).isoformat())
        if isinstance(value, date):
            return Tag(name, "date", value.isoformat())
        if isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 2**63):
            return Tag(name, next(kind for own, kind in _PLAIN_TYPES.items() if isinstance(value, own)), value)
    raise SparkRocError(f"The tag {name!r} must be text, a date, a time or a number, not {described(value)}.")
