"""The HTML report: one page that needs no network."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from spark_roc._model.tags import shown
from spark_roc._report import answers, listing, provenance, trend, wording
from spark_roc._report.extract import MOST_CURVES
from spark_roc._report.page_data import page_data
from spark_roc._results.gates import Verdict
from spark_roc._results.result import Result

_SCRIPTS = ("elements.js", "charts.js", "threshold.js", "curve_table.js", "page.js")
_MOST_EMPTY_NAMED = 5


def render(result: Result, verdicts: list[Verdict]) -> str:
    settings = result.settings
    axis = next(iter(trend.time_axes(result)), None)
    listed, course = listing.listing(result, axis), axis and trend.trend(result, axis)
    headlines = [curve.summary for curve in listed.headlines[:MOST_CURVES]]
    reversed_ones = [row for row in headlines if answers.verdict(row, settings) == answers.WORSE_THAN_CHANCE]
    empty = sorted((shown(run.tags) for run in result.runs if run.is_empty and run.tags), reverse=True)

    environment = Environment(autoescape=True, undefined=StrictUndefined, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False, "ensure_ascii": False}
    return environment.from_string(_asset("page.html")).render(
        result=result,
        settings=settings,
        wording=wording,
        answers=answers,
        limits=listing,
        listing=listed,
        trend=course,
        verdicts=verdicts,
        facts=provenance.facts(result),
        headlines=headlines,
        notes=wording.notes(settings, reversed_ones),
        empty=empty[:_MOST_EMPTY_NAMED] + ["earlier ones"] * (len(empty) > _MOST_EMPTY_NAMED),
        said={
            "winner": list(answers.winner(listed, settings)),
            "quality": list(answers.quality(listed, settings)),
            "groups": list(answers.weakness(listed.others, settings, by_series=True)),
            "course": list(answers.course(course, listed, settings)),
            "bands": list(answers.calibration(listed, settings)) if not settings.classes else [],
            "classes": list(answers.weakness(listed.headlines, settings, by_series=False)) if settings.classes else [],
        },
        data=page_data(listed, course, settings),
        style=Markup(_asset("page.css")),
        plotly=Markup(get_plotlyjs()),
        script=Markup("\n".join(map(_asset, _SCRIPTS))),
    )


def _asset(name: str) -> str:
    # Not by __file__: under spark-submit the package lies in a zip.
    return files("spark_roc._report").joinpath("assets").joinpath(name).read_text(encoding="utf-8")
