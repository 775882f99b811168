"""The four jobs. Each checks all it can before Spark starts, and then all it can before the heavy work."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import types as T

from spark_roc._cli.meter import showing_progress
from spark_roc._cli.session import job_session
from spark_roc._engines.outcome import Scratch
from spark_roc._model.errors import InvalidRowsError, NoRowsError, SparkRocError
from spark_roc._model.options import FigureOptions, GateOptions, RunOptions, declared
from spark_roc._model.progress import phase
from spark_roc._model.settings import Settings
from spark_roc._pipeline import measure_if_allowed
from spark_roc._report import destination, text, tracking
from spark_roc._results import origin, paths
from spark_roc._results.drift import require_each_curve_once, with_drift
from spark_roc._results.faults import naming_bad_condition, naming_bad_files, naming_replaced_result
from spark_roc._results.gates import Gates, enforce
from spark_roc._results.loading import read_parts, read_result
from spark_roc._results.locating import Choice
from spark_roc._results.matching import require_comparable
from spark_roc._results.merging import merge_results
from spark_roc._results.output import Output
from spark_roc._results.result import Result, evaluate_rows
from spark_roc._sources.sources import locate
from spark_roc._sources.wanted import Wanted


def run(job: str, given: dict[str, Any]) -> None:
    gates = Gates(**_picked(given, declared(GateOptions)))
    settings = Settings.parse(**_picked(given, [*declared(RunOptions), "baseline"]))
    _check_before_spark(job, given, settings, gates)
    page = destination.checked(given["report"], given.get("output")) if "report" in given else None
    with job_session(job) as spark, naming_bad_files():
        reference = None if gates.reference is None else _reference(spark, gates.reference)
        if job == "report":
            result = read_result(spark, given["input"], _choice(given))
            result.require_told_apart()
            result = result if reference is None else with_drift(result, reference)
        else:
            with showing_progress(spark):
                result = (_merge if job == "merge" else _evaluate)(spark, given, settings, reference)
        with naming_replaced_result():
            _present(result, gates, page, given.get("mlflow", False))


def _present(result: Result, gates: Gates, page: Path | None, to_mlflow: bool) -> None:
    print(text.as_text(result), flush=True)
    verdicts = gates.judge(result)
    if page is not None or to_mlflow:
        phase(f"Writing the report to {page or 'MLflow'}")
        html = destination.rendered(result, verdicts)
        if page is not None:
            destination.write(html, page)
        if to_mlflow:
            tracking.log_to_mlflow(result, html, prefix="")
    enforce(verdicts)


def _check_before_spark(job: str, given: dict[str, Any], settings: Settings, gates: Gates) -> None:
    inputs, table = given.get("input"), given.get("table")
    if inputs and table is not None:
        raise SparkRocError("Give --input or --table, not both.")
    if table is not None and "format" in given:
        raise SparkRocError("A table has its own format: leave out --format.")
    # A source such as JDBC has no path.
    if not inputs and table is None and not ("format" in given and "option" in given):
        raise SparkRocError(f"{job} needs --input or --table. See `spark-roc {job} --help`.")
    if job != "report":  # a stored result may have its drift
        paths.as_text(given["output"], "The output")
        gates.require_reference(gates.reference is not None)
    if given.get("mlflow"):
        tracking.require_mlflow()
        if job != "merge":
            tracking.require_headline(settings)


def _reference(spark: SparkSession, path: str) -> Result:
    phase("Opening the reference")
    try:
        reference = read_result(spark, path)
    except SparkRocError as error:
        raise SparkRocError(f"--reference cannot be opened. {error}") from None
    require_each_curve_once(reference)
    return reference


def _choice(given: dict[str, Any]) -> Choice:
    return Choice(**_picked(given, ("skip_missing", "folder_tag", "where")))


def _evaluate(spark: SparkSession, given: dict[str, Any], settings: Settings, reference: Result | None) -> Result:
    if reference is not None:
        require_comparable(settings, reference.settings)
    phase("Opening the input")
    wanted = Wanted(settings, given.get("where"), given.get("column", {}))
    finish = partial(_finish, given, origin.record_origin(given), reference)
    with naming_bad_condition(wanted.shown_sql, wanted.secrets):
        try:
            found = locate(
                spark,
                wanted,
                inputs=given.get("input", []),
                table=given.get("table"),
                file_format=given.get("format"),
                options=given.get("option", {}),
            )
            # Opening text files reads them whole, so the output is tried before that.
            output, scratch = _claimed(spark, given, [*found.files, *_files(reference)])
            source = found.open()
        except NoRowsError as error:
            types: list[T.DataType] = [T.StringType()] * len(settings.group_by)
            empty = Result.of(measure_if_allowed(error, spark, settings, types), [], {})
            output, scratch = _claimed(spark, given, _files(reference))
            return finish(output, scratch, lambda _: empty)
        try:
            return finish(output, scratch, partial(evaluate_rows, source.rows, settings))
        except InvalidRowsError as error:
            raise SparkRocError(f"{error}{source.diagnose()}") from None


def _merge(spark: SparkSession, given: dict[str, Any], settings: Settings, reference: Result | None) -> Result:
    phase("Opening the results")
    parts = read_parts(spark, given["input"], _choice(given))
    counted = [run for part in parts for run in part.counted_runs]
    output, scratch = _claimed(spark, given, _files(*parts, reference), counted)
    asked = {name: getattr(settings, name) for name in (*declared(FigureOptions), "tags")}
    merge = partial(merge_results, parts, **asked, **_picked(given, ("group_by", "overall")))
    facts = origin.record_origin({"results": given["input"], "reference": given.get("reference")})
    return _finish(given, facts, reference, output, scratch, merge)


def _files(*results: Result | None) -> list[str]:
    return [file for result in results if result is not None for file in result.tables["summary"].inputFiles()]


def _claimed(
    spark: SparkSession, given: dict[str, Any], inputs: Iterable[str], source_runs: Sequence[str] = ()
) -> tuple[Output, Scratch]:
    output = Output(spark, given["output"], given.get("overwrite", False), inputs, source_runs)
    output.try_out()
    if "scratch" not in given:
        return output, output.scratch
    scratch = paths.ScratchFolder(given["scratch"])
    scratch.try_out(spark, f"The scratch folder {given['scratch']}")
    return output, scratch


def _finish(
    given: dict[str, Any],
    facts: origin.Origin,
    reference: Result | None,
    output: Output,
    scratch: Scratch,
    compute: Callable[[Scratch], Result],
) -> Result:
    try:
        with output.naming_rival():
            result = compute(scratch).noting(facts)
            if reference is not None:
                phase("Comparing with the reference")
                result = with_drift(result, reference, scratch)
    except SparkRocError:
        output.withdraw()
        raise
    return output.write(result)


def _picked(given: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}
