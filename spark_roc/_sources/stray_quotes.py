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

_WORD = "|".join(map(re.escape, (*WORDS, *MISSING_WORDS, "nan", "none")))
# Loose on purpose: it need only rule out prose.
_MAY_BE_A_VALUE = rf"""(?i)^(?:[-+\d.,e%'"\[\]{{}}\h]|inf(?:inity)?)*+$|^[\h"]*(?:{_WORD})[\h"]*$"""


def record(layout: Layout) -> Column:
    """As it stood in the file, less its quotes."""
    return F.coalesce(MALFORMED, F.concat_ws(layout.separator, _fields(layout)))


def swallowed_rows(rows: DataFrame, layout: Layout, settings: Settings) -> tuple[str, int] | None:
    """The start of the record that may hide the most rows, and how many of its lines could each be a row."""
    has_any_label = settings.positive is not None or settings.classes
    telling = [settings.score[0], *([] if has_any_label else [settings.label])]

    def could_be_a_row(fields: Column) -> Column:
        fits = (F.get(fields, at).rlike(_MAY_BE_A_VALUE) for at, name in enumerate(layout.names) if name in telling)
        return reduce(and_, fits, F.size(fields) == len(layout.names))

    lines = F.split(record(layout), r"[\r\n]+")
    count = F.size(F.filter(lines, lambda line: could_be_a_row(F.split(line, re.escape(layout.separator)))))
    is_a_row = F.col(MALFORMED).isNull() & could_be_a_row(_fields(layout))
    # A sound record is itself one row, so it takes a second such line to raise a doubt.
    doubtful = _with_line_breaks(rows, layout).where(count > F.when(is_a_row, 1).otherwise(0))
    found = doubtful.select(_start(layout), count.alias("count")).orderBy(F.desc("count")).head()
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
