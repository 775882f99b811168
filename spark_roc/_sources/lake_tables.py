"""Tables that look like folders of Parquet files. Only their logs know which files have been replaced."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from pyspark.sql import SparkSession

from spark_roc._model.errors import SparkRocError
from spark_roc._model.patterns import literal
from spark_roc._results import paths

_MARKERS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json", "Paimon": "snapshot/*"}
_FOLDERS_PROBED = 20
# Less the partitions, so that each table counts once.
_PLACE = re.compile(r"(?P<store>[^/]*(//[^/]*)?)(?P<folder>.*?)(/[^/]+=[^/]*)*/[^/]*", re.DOTALL)


def refuse_lake_tables(spark: SparkSession, uris: list[str]) -> None:
    places = (_PLACE.fullmatch(unquote(uri)) for uri in uris)
    folders = sorted({(place["store"], place["folder"]) for place in places if place})
    probed = folders[:: len(folders) // _FOLDERS_PROBED + 1]
    for store in {store for store, _ in probed}:
        own = (folder for other, folder in probed if other == store)
        suspects = sorted({suspect for folder in own for suspect in _possible_tables(folder.split("/"))})
        # One pattern for all. Inside braces Hadoop has no escapes, so `?` stands for what would need one.
        patterns = (re.sub(r"[\\*?\[\]{},]", "?", table) + f"/{_MARKERS[kind]}" for table, kind in suspects)
        if suspects and _exists(spark, f"{store}/{{{','.join(each[1:] for each in patterns)}}}") is not False:
            for table, kind in suspects:
                if _exists(spark, f"{literal(store + table)}/{_MARKERS[kind]}"):
                    raise SparkRocError(
                        f"{store}{table} is a table of {kind}, whose files hold replaced and deleted rows too. Give it "
                        f"as --table, or as --input with --format {kind.lower()}, and pick a partition with --where."
                    )


def _possible_tables(parts: list[str]) -> Iterator[tuple[str, str]]:
    """Each folder above a data file that could be a table's, with the kind of table."""
    for depth in range(1, len(parts) + 1):
        table, below = "/".join(parts[:depth]), parts[depth:]
        yield table, "Hudi"
        # Besides partitions, Delta may put one folder with a random name in between.
        if sum("=" not in folder for folder in below) <= 1:
            yield table, "Delta"
        if below[:1] == ["data"]:
            yield table, "Iceberg"
        if below and re.fullmatch(r"bucket-\d+", below[-1]):
            yield table, "Paimon"


def _exists(spark: SparkSession, pattern: str) -> bool | None:
    try:
        return paths.list_files(spark, pattern) is not None
    except Exception:  # a job need not be allowed to look above its input
        return None
