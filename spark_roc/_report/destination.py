"""Where the HTML page goes. The path is tried before the heavy work, not after it."""

import os
import re
from pathlib import Path

from spark_roc._model.errors import SparkRocError, require
from spark_roc._model.options import Folder
from spark_roc._model.schema import STORED_TABLES
from spark_roc._model.texts import described
from spark_roc._results.gates import Verdict
from spark_roc._results.result import Result


def checked(given: Folder, output: str | None = None) -> Path:
    require("plotly", "jinja2", extra="report")
    report = os.fspath(given) if isinstance(given, str | os.PathLike) else ""
    path = Path(report)
    if re.match(r"\w{2,}:/", report) or path.suffix.lower() not in (".html", ".htm"):
        raise SparkRocError(
            f"A report needs a local or /Volumes path that ends in .html, not {described(report or given)}."
        )
    if output is not None and any(
        path.resolve().is_relative_to(Path(output, name).resolve()) for name in STORED_TABLES
    ):
        raise SparkRocError(f"The report {report} would lie among the result's Parquet files. Put it beside them.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # An old report must outlive a run that fails, and a Volume cannot open a file without truncating it.
        if not path.exists():
            path.write_bytes(b"")
            path.resolve().unlink()
        elif path.is_dir() or not os.access(path, os.W_OK):
            raise OSError(0, "it is a folder, or read-only")
    except OSError as error:
        raise SparkRocError(f"The report {report} cannot be written: {error.strerror}. Choose another path.") from None
    return path


def rendered(result: Result, verdicts: list[Verdict]) -> str:
    from spark_roc._report.page import render  # needs the extra `report`

    result.require_told_apart()
    return render(result, verdicts)


def write(page: str, path: Path) -> None:
    path.write_text(page, encoding="utf-8")
