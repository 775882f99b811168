"""JSON Lines, or a file that is one array of objects."""

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._model.errors import NoRowsError, SparkRocError
from spark_roc._rows.columns import quoted, trimmed
from spark_roc._sources.files import Files, text_fields
from spark_roc._sources.text_rows import KEEP_MALFORMED, MALFORMED, text_source, with_columns
from spark_roc._sources.wanted import Source, Wanted

_ADVICE = "Each line must be one JSON object, or the file one array of them."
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

    is_joined = _has_several_values(F.col(_LINE), files.options)
    if not (example := lines.where(is_joined).select(F.substring(_LINE, 1, 120)).head()):
        return text_source(with_columns(files.load(reader, own), wanted), wanted, files.partitions, _ADVICE)
    if whole == "true" or files.options.keys() & {"encoding", "charset"}:
        raise SparkRocError(f"Several JSON values follow each other in {example[0]!r}. {_ADVICE}")
    record = F.from_json(_LINE, T.StructType(own), files.options | KEEP_MALFORMED)
    record = record.withField(MALFORMED, F.when(is_joined, F.col(_LINE)).otherwise(record[MALFORMED]))
    partitions = list(map(quoted, files.partitions))
    rows = lines.select(record.alias(_LINE), *partitions).select(f"{_LINE}.*", *partitions)
    return text_source(with_columns(rows, wanted), wanted, files.partitions, _ADVICE)


def _has_several_values(text: Column, options: dict[str, str]) -> Column:
    """Spark reads the first, and drops the rest without a word."""
    bare = F.btrim(F.replace(text, F.lit("\0")), F.lit(" \r\n,;\ufffd"))  # UTF-16 then has the brackets of UTF-8
    leniency = {key: value for key, value in options.items() if key.startswith("allow")}
    has_first = F.from_json(bare, "array<struct<_: string>>", leniency).isNotNull()
    values = F.from_json(F.concat(F.lit("["), bare, F.lit("\n]")), "array<string>", leniency)
    return F.when(text.rlike(r"(?s)^[^}]*+\}.*\{"), ~F.size(values).eqNullSafe(1) & has_first).otherwise(False)
