"""The jobs' options, declared once for the flags and for the keys of a `--config` file."""

import argparse
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from spark_roc._errors import SparkRocError, listed
from spark_roc._version import __version__


class Option(NamedTuple):
    kind: str
    value: str
    help: str


def _points(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


# For each kind: how argparse reads the flag, and the TOML types that the key may have.
_KINDS: dict[str, tuple[dict[str, Any], tuple[type, ...]]] = {
    "text": ({}, (str,)),
    "value": ({}, (str, int, float, bool)),
    "list": ({"action": "extend", "nargs": "+"}, (str, list)),
    "pairs": ({"action": "append"}, (dict, list)),
    "switch": ({"action": argparse.BooleanOptionalAction}, (bool,)),
    "whole": ({"type": int}, (int,)),
    "number": ({"type": float}, (int, float)),
    "points": ({"type": _points}, (int, str)),
}
_SOURCE = {
    "input": Option("list", "PATH", "files, folders or patterns of scored rows"),
    "table": Option("text", "NAME", "a catalog table, in place of --input"),
    "format": Option("text", "F", "parquet, csv, json, orc or another Spark format (default: by file ending)"),
    "option": Option("pairs", "KEY=VALUE", "an option of Spark's reader, or decimal=, for CSV"),
    "where": Option("text", "SQL", "keep only the rows that meet this condition"),
}
COLUMNS = {
    "label": Option("text", "COLUMN", "the label column (default: label)"),
    "score": Option("list", "COLUMN", "a score column (default: score)"),
    "positive": Option("value", "VALUE", "the label value of the positive class"),
    "score_index": Option("whole", "N", "the element of a vector or array that is the score"),
    "lower_is_positive": Option("list", "COLUMN", "a score column in which low means positive"),
    "invalid": Option("text", "error|drop", "what to do about invalid rows (default: error)"),
    "weight": Option("text", "COLUMN", "a column of weights"),
    "weight_kind": Option("text", "sampling|frequency", "what the weights stand for; needed for intervals"),
    "trials": Option("text", "COLUMN", "for aggregated rows: the trials, of which the label counts the positives"),
    "group_by": Option("list", "COLUMN", "give each group a result"),
    "overall": Option("switch", "", "add the pooled result of all groups"),
    "within": Option("text", "COLUMN", "add the mean of the AUCs within each value, such as a user id"),
    "engine": Option("text", "auto|sql|arrow", "how the exact method sorts (default: auto)"),
}
FIGURES = {
    "points": Option("points", "N|all", "the most points of a curve; 0 for none (default: 1000)"),
    "confidence": Option("number", "LEVEL", "the level of the intervals (default: 0.95)"),
    "max_fpr": Option("number", "X", "where the partial AUC ends"),
    "at": Option("list", "RULE", "fpr=X, tpr=X, precision=X, alert_rate=X, threshold=X, youden, f1 or cost=A:B"),
}
_REPORT = {"report": Option("text", "FILE.html", "write a self-contained page to this local or Volume path")}
_OUTPUT = {
    "output": Option("text", "DIR", "the folder for the result"),
    "overwrite": Option("switch", "", "replace a complete result"),
    "scratch": Option("text", "DIR", "a folder for large interim tables (default: one inside the output)"),
    **_REPORT,
}
GATES = {
    "min_auc": Option("number", "X", "exit with 3 unless every judged AUC reaches this"),
    "min_positives": Option("number", "N", "do not judge groups with fewer positives"),
    "max_dropped": Option("number", "SHARE", "exit with 3 if a larger share of rows was dropped"),
}
_METHOD = {"method": Option("text", "exact|bucket", "bucket reads once, and its results merge (default: exact)")}
_BASELINE = {"baseline": Option("text", "COLUMN", "the score that each --score is tested against")}
_BETTER = {"require_better": Option("switch", "", "exit with 3 unless each challenger is significantly better")}
_RESULTS = {
    "input": Option("list", "RESULT_DIR", "the bucket results"),
    "skip_missing": Option("switch", "", "leave out, with a warning, folders that hold no result at all"),
}
_RESULT = {"input": Option("list", "RESULT_DIR", "the result")}


class Job(NamedTuple):
    help: str
    required: tuple[str, ...]
    options: dict[str, Option]


JOBS = {
    "evaluate": Job(
        "ROC curve, AUC and statistics of scored rows",
        ("output",),
        _SOURCE | COLUMNS | _METHOD | FIGURES | _OUTPUT | GATES,
    ),
    "compare": Job(
        "the paired test of challengers against a baseline",
        ("output", "baseline"),
        _SOURCE | _BASELINE | COLUMNS | FIGURES | _OUTPUT | GATES | _BETTER,
    ),
    "merge": Job("bucket results combined into one", ("input", "output"), _RESULTS | FIGURES | _OUTPUT | GATES),
    "report": Job("an HTML page from a result", ("input", "report"), _RESULT | _REPORT | GATES | _BETTER),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SparkRocError(f"{message}. See `{self.prog} --help`.")


def parse(argv: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The job's name, and the options that were given by flag or in the configuration file."""
    flags = vars(_parser().parse_args(argv))
    name = flags.pop("job")
    job = JOBS[name]
    configured = _read_config(flags.pop("config"), job) if "config" in flags else {}
    if flags.keys() & {"input", "table"}:
        configured = {key: value for key, value in configured.items() if key not in ("input", "table")}
    given = configured | flags
    if "option" in given:
        given["option"] = _pairs(configured.get("option", {})) | _pairs(flags.get("option", {}))
    for key in job.required:
        if not given.get(key):
            raise SparkRocError(f"{name} needs {_flag(key)}. See `spark-roc {name} --help`.")
    return name, given


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="spark-roc", description="Exact ROC curves and AUC on Apache Spark.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"spark-roc {__version__}")
    jobs = parser.add_subparsers(dest="job", required=True, metavar="JOB")
    for name, job in JOBS.items():
        flags = jobs.add_parser(
            name, help=job.help, description=job.help, allow_abbrev=False, argument_default=argparse.SUPPRESS
        )
        for key, option in job.options.items():
            value: dict[str, Any] = {"metavar": option.value} if option.value else {}
            flags.add_argument(_flag(key), help=option.help, **value, **_KINDS[option.kind][0])
        flags.add_argument("--config", metavar="FILE.toml", help="these settings under their Python names; flags win")
    return parser


def _read_config(path: str, job: Job) -> dict[str, Any]:
    try:
        config = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SparkRocError(f"--config {path} cannot be read as TOML: {error}.") from None
    for key, value in config.items():
        if key not in job.options:
            raise SparkRocError(f"{path} has the unknown key {key!r}. The keys are: {listed(job.options, 100)}.")
        kind = job.options[key].kind
        types = _KINDS[kind][1]
        if type(value) not in types or (isinstance(value, list) and not all(isinstance(item, str) for item in value)):
            expected = " or ".join("list of str" if allowed is list else allowed.__name__ for allowed in types)
            raise SparkRocError(f"In {path}, {key} must be of type {expected}, not {value!r}.")
        if kind == "list" and isinstance(value, str):
            config[key] = [value]
    return config


def _pairs(options: dict[str, object] | list[str]) -> dict[str, str]:
    if isinstance(options, dict):
        return {
            key.lower(): str(value).lower() if isinstance(value, bool) else str(value) for key, value in options.items()
        }
    if unpaired := [text for text in options if "=" not in text]:
        raise SparkRocError(f"--option takes KEY=VALUE, not {unpaired[0]!r}.")
    return {key.lower(): value for key, value in (text.split("=", 1) for text in options)}


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")
