"""Telling a quoted line break from two stray quotes, between which whole rows would vanish into one field."""

import re
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._model.settings import Settings
from spark_roc._rows.columns import quoted, trimmed
from spark_roc._rows.labels import MISSING_WORDS, WORDS
from spark_roc._sources.headers import Layout
from spark_roc._sources.text_rows import MALFORMED

_BREAK = r"[\r\n]+"
_WORD = "|".join(map(re.escape, (*WORDS, *MISSING_WORDS, "nan", "none")))
# Loose on purpose: it need only rule out prose.
_MAY_BE_A_VALUE = rf"""(?i)^(?:[-+\d.,e%'"\[\]{{}}\h]|inf(?:inity)?)*+$|^[\h"]*(?:{_WORD})[\h"]*$"""


def record(layout: Layout) -> Column:
    """As it stood in the file, less its quotes."""
    return F.coalesce(MALFORMED, F.concat_ws(layout.separator, _fields(layout)))


def swallowed_rows(rows: DataFrame, layout: Layout, settings: Settings) -> tuple[str, bool] | None:
    """The start of a record that may hide a row, and whether several of its lines could each be one."""
    has_any_label = settings.positive is not None or settings.classes
    telling = [settings.score[0], *([] if has_any_label else [settings.label])]
    places = [at for at, name in enumerate(layout.names) if name in telling]

    def starts_like_a_row(fields: Column) -> Column:
        fits = (F.get(fields, at).rlike(_MAY_BE_A_VALUE) for at in places)
        return reduce(and_, fits, F.size(fields) >= len(layout.names))

    def could_be_a_row(fields: Column) -> Column:
        return starts_like_a_row(fields) & (F.size(fields) == len(layout.names))

    def is_a_lost_row(fields: Column, line: Column) -> Column:
        """A sound record stands for the one line that holds its label and score."""
        starts = (F.concat_ws(layout.separator, F.slice(_fields(layout), 1, at + 1)) for at in places)
        is_sound = F.col(MALFORMED).isNull() & could_be_a_row(_fields(layout))
        is_counted = reduce(and_, (F.size(F.split(start, _BREAK)) == line + 1 for start in starts), is_sound)
        scores = (F.get(fields, at).rlike(r"(?i)\d|inf|true|false") for at in places if layout.names[at] == telling[0])
        return reduce(and_, scores, starts_like_a_row(fields) & ~is_counted)

    lines = F.transform(F.split(record(layout), _BREAK), lambda line: F.split(line, re.escape(layout.separator)))
    has_several = F.size(F.filter(lines, could_be_a_row)) > 1
    doubtful = _with_line_breaks(rows, layout).where(has_several | (F.size(F.filter(lines, is_a_lost_row)) > 0))
    found = doubtful.select(_start(layout), has_several.alias("several")).orderBy(F.desc("several")).head()
    return (found[0], found[1]) if found else None


def of_several_lines(rows: DataFrame, layout: Layout) -> str | None:
    """The start of a record that has a line break."""
    found = _with_line_breaks(rows, layout).select(_start(layout)).head()
    return found[0] if found else None


def _fields(layout: Layout) -> Column:
    return F.array(*(F.coalesce(quoted(name), F.lit("")) for name in layout.names))


def _with_line_breaks(rows: DataFrame, layout: Layout) -> DataFrame:
    text = trimmed(record(layout))
    return rows.where(text.contains("\n") | text.contains("\r"))


def _start(layout: Layout) -> Column:
    return F.substring(trimmed(record(layout)), 1, 200)
