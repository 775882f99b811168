"""The four jobs. Each checks all it can before Spark starts, and then all it can before the heavy work."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from pyspark.sql import SparkSession

from spark_roc._cli.meter import showing_progress
from spark_roc._cli.session import job_session
from spark_roc._engines.outcome import Scratch
from spark_roc._model.errors import InvalidRowsError, SparkRocError
from spark_roc._model.options import FigureOptions, GateOptions, RunOptions, declared
from spark_roc._model.patterns import literal
from spark_roc._model.progress import log, phase
from spark_roc._model.settings import Settings
from spark_roc._report import destination, text
from spark_roc._results import paths
from spark_roc._results.faults import naming_bad_condition, naming_bad_files
from spark_roc._results.gates import Gates
from spark_roc._results.loading import read_result
from spark_roc._results.merging import counted_runs, merge_results
from spark_roc._results.output import Output
from spark_roc._results.result import Result, evaluate_rows
from spark_roc._sources.sources import locate
from spark_roc._sources.wanted import Wanted


def run(job: str, given: dict[str, Any]) -> None:
    gates = Gates(**_picked(given, declared(GateOptions)))
    settings = Settings.parse(**_picked(given, [*declared(RunOptions), "baseline"]))
    _check_inputs(job, given)
    if "output" in given:
        paths.as_text(given["output"], "The output")
    page = destination.checked(given["report"], given.get("output")) if "report" in given else None
    with job_session(job) as spark, naming_bad_files():
        if job == "report":
            result = read_result(spark, given["input"][0])
        else:
            with showing_progress(spark):
                result = (_merge if job == "merge" else _evaluate)(spark, given, settings)
        print(text.as_text(result), flush=True)
        if page is not None:
            phase(f"Writing the report to {page}")
            destination.write(result, page)
        gates.check(result)


def _check_inputs(job: str, given: dict[str, Any]) -> None:
    inputs, table = given.get("input"), given.get("table")
    if job == "report" and len(given["input"]) > 1:
        raise SparkRocError("report takes one result. To report on several together, merge them first.")
    if inputs and table is not None:
        raise SparkRocError("Give --input or --table, not both.")
    if table is not None and "format" in given:
        raise SparkRocError("A table has its own format: leave out --format.")
    # A source such as JDBC has no path.
    if not inputs and table is None and not ("format" in given and "option" in given):
        raise SparkRocError(f"{job} needs --input or --table. See `spark-roc {job} --help`.")


def _evaluate(spark: SparkSession, given: dict[str, Any], settings: Settings) -> Result:
    phase("Opening the input")
    wanted = Wanted(settings, given.get("where"), given.get("column", {}))
    with naming_bad_condition(wanted.shown_sql):
        found = locate(
            spark,
            wanted,
            inputs=given.get("input", []),
            table=given.get("table"),
            file_format=given.get("format"),
            options=given.get("option", {}),
        )
        # Opening text files reads them whole, so the output is tried before that.
        output, scratch = _claimed(spark, given, found.files)
        source = found.open()
        try:
            return _compute_into(output, scratch, partial(evaluate_rows, source.rows, settings))
        except InvalidRowsError as error:
            raise SparkRocError(f"{error}{source.diagnose()}") from None


def _merge(spark: SparkSession, given: dict[str, Any], settings: Settings) -> Result:
    phase("Opening the results")
    results = []
    for path in given["input"]:
        if given.get("skip_missing") and not paths.list_files(spark, literal(path)):
            log.warning("warning: there is no result in %s, so it is left out", path)
        else:
            results.append(read_result(spark, path))
    files = [file for result in results for file in result.tables["summary"].inputFiles()]
    output, scratch = _claimed(spark, given, files, [run for result in results for run in counted_runs(result)])
    figures = {name: getattr(settings, name) for name in declared(FigureOptions)}
    return _compute_into(output, scratch, partial(merge_results, results, **figures))


def _claimed(
    spark: SparkSession, given: dict[str, Any], inputs: Iterable[str], source_runs: Sequence[str] = ()
) -> tuple[Output, Scratch]:
    output = Output(spark, given["output"])
    output.claim(given.get("overwrite", False), inputs, source_runs)
    output.try_out()
    if "scratch" not in given:
        return output, output.staging
    scratch = paths.ScratchFolder(given["scratch"])
    scratch.try_out(spark, f"The scratch folder {given['scratch']}")
    return output, scratch


def _compute_into(output: Output, scratch: Scratch, compute: Callable[[Scratch], Result]) -> Result:
    try:
        result = compute(scratch)
    except SparkRocError:
        output.clear_staging()
        raise
    return output.write(result)


def _picked(given: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}
