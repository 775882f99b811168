"""Telling a quoted line break from two stray quotes, between which whole rows would vanish into one field."""

import re
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._model.settings import Settings
from spark_roc._rows.columns import quoted
from spark_roc._rows.labels import MISSING_WORDS, WORDS
from spark_roc._sources.text_rows import MALFORMED

_WORD = "|".join(map(re.escape, (*WORDS, *MISSING_WORDS, "nan", "none")))
# Loose on purpose: it need only rule out prose.
_MAY_BE_A_VALUE = rf"""(?i)^(?:[-+\d.,e%'"\[\]{{}}\h]|inf(?:inity)?)*+$|^[\h"]*(?:{_WORD})[\h"]*$"""


def swallowed_rows(rows: DataFrame, names: list[str], separator: str, settings: Settings) -> str | None:
    """The start of a record that has two or more lines which could each be a row."""
    has_any_label = settings.positive is not None or settings.classes
    telling = [settings.score[0], *([] if has_any_label else [settings.label])]

    def could_be_a_row(line: Column) -> Column:
        fields = F.split(line, re.escape(separator))
        fits = (F.get(fields, at).rlike(_MAY_BE_A_VALUE) for at, name in enumerate(names) if name in telling)
        return reduce(and_, fits, F.size(fields) == len(names))

    text = F.coalesce(MALFORMED, F.concat_ws(separator, *(F.coalesce(quoted(name), F.lit("")) for name in names)))
    has_two = F.size(F.filter(F.split(text, r"[\r\n]+"), could_be_a_row)) > 1
    found = rows.where((text.contains("\n") | text.contains("\r")) & has_two).select(F.substring(text, 1, 200)).head()
    return found[0] if found else None
