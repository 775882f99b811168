"""What CSV and JSON input share: lines that cannot be parsed, and words that mean "missing"."""

from functools import reduce
from operator import or_

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._rows import labels
from spark_roc._rows.columns import changed, quoted
from spark_roc._sources.wanted import Source, Wanted

MALFORMED = "_spark_roc_malformed"  # the text of a line that could not be parsed, else null
KEEP_MALFORMED = {"mode": "PERMISSIVE", "columnnameofcorruptrecord": MALFORMED}
_UNDECODABLE = "\ufffd"


def with_columns(parsed: DataFrame, wanted: Wanted) -> DataFrame:
    """The fields of a malformed line may have shifted, and must not fail the user's SQL."""
    return wanted.with_columns(parsed, F.col(MALFORMED).isNull())


def text_source(parsed: DataFrame, wanted: Wanted, partitions: list[str], advice: str) -> Source:
    """Makes each malformed line an invalid row, by taking away its label."""
    settings, where = wanted.settings, wanted.where
    # Undecodable bytes would quietly merge different labels or groups, or fail a condition.
    names = {name.lower() for name in (settings.label, *settings.group_columns)}
    texts = (field.name for field in parsed.schema if field.dataType == T.StringType())
    garbled = (quoted(name).contains(_UNDECODABLE) for name in texts if name.lower() in names or wanted.is_in_sql(name))
    is_garbled = reduce(or_, garbled, F.lit(False))
    is_sound = ~F.coalesce(F.col(MALFORMED).isNotNull() | is_garbled, F.lit(False))
    if where is not None:
        # Nobody can tell whether an unsound line meets a condition on its own fields, so it stays.
        parsed = parsed.where(F.expr(where) if needs_only(parsed, partitions, where) else F.expr(where) | ~is_sound)
    meant = [labels.canonical(value) for value in (settings.positive, *settings.classes) if value is not None]
    missing = [word for word in labels.MISSING_WORDS if word not in meant]
    paths = (settings.label.lower(), settings.label.lower().split(".")[0])  # it may lie inside a struct
    holders = {name: quoted(name) for name in parsed.columns if name.lower() in paths}
    words = {name: F.when(labels.as_word(label).isin(missing), label.cast("string")) for name, label in holders.items()}
    rows = changed(parsed, {name: F.when(is_sound & words[name].isNull(), label) for name, label in holders.items()})

    def diagnose() -> str:
        malformed, example, undecodable, *spelt = parsed.agg(
            F.count(MALFORMED),
            F.min(F.substring(MALFORMED, 1, 120)),
            F.count_if(is_garbled),
            *map(F.min, words.values()),
        ).collect()[0]
        notes = [f" {malformed:,} of the lines are malformed, such as {example!r}. {advice}"] if malformed else []
        if undecodable:
            notes.append(f" {undecodable:,} of the lines are not valid UTF-8: give --option encoding=NAME.")
        return "".join([*notes, *(f" The label {word!r} counts as missing." for word in spelt if word)])

    return Source(rows.drop(MALFORMED), diagnose)


def needs_only(rows: DataFrame, columns: list[str], condition: str) -> bool:
    try:
        return bool(columns and rows.select(*map(quoted, columns)).select(F.expr(condition)).columns)
    except AnalysisException:
        return False
