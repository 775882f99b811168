"""JSON Lines, or a file that is one array of objects."""

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._model.errors import NoRowsError, SparkRocError, warn
from spark_roc._rows.columns import quoted, trimmed
from spark_roc._sources.files import Files, text_fields
from spark_roc._sources.text_rows import KEEP_MALFORMED, MALFORMED, text_source, with_columns
from spark_roc._sources.wanted import Source, Wanted

_ADVICE = "Each line must be one JSON object, or the file one array of them (--option multiLine=true says so)."
_LINE = "_spark_roc_line"
_GOES_ON = r"^(\{|\[\s*(\{.*[^\]])?)$"  # a first line that only begins an object or an array
_MOST_KEYS = 100_000


def read_json_lines(files: Files, wanted: Wanted) -> Source:
    def texts(whole: str) -> DataFrame:
        found = files.load(files.reader("text", wholetext=whole), text_fields([_LINE]))
        return found.withColumn(_LINE, trimmed(F.col(_LINE))).where(F.col(_LINE) != "")

    goes_on = texts("false").select(F.col(_LINE).rlike(_GOES_ON)).head() == (True,)
    whole = files.options.get("multiline", str(goes_on)).lower()
    lines, reader = texts(whole), files.reader("json", multiline=whole).options(**KEEP_MALFORMED)
    try:
        fields = files.load(reader).schema.fields
    except AnalysisException as error:
        if "COLUMN_ALREADY_EXISTS" not in str(error):
            raise
        # Two keys differ only by case, which need not matter to this job.
        if wanted.shown_sql:
            warn("Some keys differ only by case, so values are read as text. In SQL, write double(NAME) for numbers.")
        first = F.coalesce(F.get_json_object(_LINE, "$[0]"), F.col(_LINE))
        keys = lines.select(F.explode(F.json_object_keys(first))).distinct().head(_MOST_KEYS)
        text, inner = T.StringType(), {name.split(".")[0].lower() for name in wanted.names if "." in name}
        used = (key for (key,) in keys if wanted.uses(key))
        fields = [T.StructField(key, T.MapType(text, text) if key.lower() in inner else text) for key in used]
    own = [field for field in fields if field.name != MALFORMED and not files.is_partition(field.name)]
    if not own and lines.isEmpty():
        raise NoRowsError("The input holds no JSON object: its files are empty.")
    if not own:
        raise SparkRocError(f"The input holds no JSON object. {_ADVICE} Save it as UTF-8.")
    if any(field.name == wanted.settings.label and isinstance(field.dataType, T.StructType) for field in own):
        raise SparkRocError(f'The label holds objects. {_ADVICE} With pandas, save with orient="records".')
    own += text_fields([MALFORMED])

    leniency = {key: value for key, value in files.options.items() if key.startswith("allow")}
    is_joined, is_damaged = (test(F.col(_LINE), leniency) for test in (_has_several_values, _is_damaged_array))
    examples = (F.min(F.when(is_found, F.substring(_LINE, 1, 120))) for is_found in (is_joined, is_damaged))
    joined, damaged = lines.agg(*examples).collect()[0]
    if damaged:
        raise SparkRocError(f"The array {damaged!r} is cut short or holds more than objects. {_ADVICE}")
    if not joined:
        return text_source(with_columns(files.load(reader, own), wanted), wanted, files.partitions, _ADVICE)
    if whole == "true" or files.options.keys() & {"encoding", "charset"}:
        raise SparkRocError(f"Several JSON values follow each other in {joined!r}. {_ADVICE}")
    record = F.from_json(_LINE, T.StructType(own), files.options | KEEP_MALFORMED)
    record = record.withField(MALFORMED, F.when(is_joined, F.col(_LINE)).otherwise(record[MALFORMED]))
    partitions = list(map(quoted, files.partitions))
    rows = lines.select(record.alias(_LINE), *partitions).select(f"{_LINE}.*", *partitions)
    return text_source(with_columns(rows, wanted), wanted, files.partitions, _ADVICE)


def _is_damaged_array(text: Column, leniency: dict[str, str]) -> Column:
    """Spark makes one malformed row of it, however many it holds."""
    objects = F.from_json(text, "array<struct<_: string>>", leniency)
    return F.when(text.rlike(r"^\[\s*\{"), objects.isNull() | F.exists(objects, F.isnull))


def _has_several_values(text: Column, leniency: dict[str, str]) -> Column:
    """Spark reads the first, and drops the rest without a word."""
    bare = F.btrim(F.replace(text, F.lit("\0")), F.lit(" \r\n,;\ufffd"))  # UTF-16 then has the brackets of UTF-8
    has_first = F.from_json(bare, "array<struct<_: string>>", leniency).isNotNull()
    values = F.from_json(F.concat(F.lit("["), bare, F.lit("\n]")), "array<string>", leniency)
    return F.when(text.rlike(r"(?s)^[^}]*+\}.*\{"), ~F.size(values).eqNullSafe(1) & has_first).otherwise(False)
