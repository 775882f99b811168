"""What the page's script gets, as JSON. Figures are rounded here, so that both sides print the same."""

import math
from dataclasses import asdict
from typing import Any

import pandas as pd

from spark_roc._config.messages import shorten_text
from spark_roc._config.settings import Settings
from spark_roc._metrics.delong import compute_normal_quantile
from spark_roc._metrics.stats import FEW_ROWS
from spark_roc._report import answers, wording
from spark_roc._report.extract import MAX_CURVES, Row
from spark_roc._report.listing import ListedCurve, Listing
from spark_roc._report.trend import Trend
from spark_roc._report.views import BAND_VIEWS, VIEWS, compute_score_bars

_BAND = (
    "positives",
    "negatives",
    "share",
    "mean_score",
    "positive_rate",
    "lift",
    "alert_rate",
    "tpr",
    "cumulative_lift",
)
_MEMBERS = ("groups", "groups_undefined", "auc_mean", "auc_by_weight", "auc_by_positives")
_TEST = ("difference", "difference_ci_low", "difference_ci_high")
_TREND = ("auc", "auc_ci_low", "auc_ci_high", "reference_auc", "psi", "rows")


def build_page_data(listing: Listing, trend: Trend | None, settings: Settings) -> dict[str, Any]:
    names = [shorten_text(curve.summary["series"]) for curve in listing.curves]
    series = {
        name: at
        for at, name in enumerate(dict.fromkeys([*names, *(line.series for line in trend.lines)] if trend else names))
    }
    curves = [
        _encode_curve(curve, listing.rules, settings) | {"series": series[name]}
        for curve, name in zip(listing.curves, names, strict=True)
    ]
    for data, curve in zip(curves, listing.headlines[:MAX_CURVES], strict=False):
        if curve.points is not None:
            data["bars"] = _encode_bars(curve.points, settings)
    return {
        "curves": curves,
        "trend": trend and _encode_trend(trend, series),
        "rules": list(map(shorten_text, listing.rules)),
        "ruleMeanings": [wording.explain_rule(rule, settings) for rule in settings.rules[: len(listing.rules)]],
        "bandColumns": ["band", "threshold", *_BAND],
        "views": {kind: asdict(view) for kind, view in (VIEWS | BAND_VIEWS).items()},
        "interval": wording.name_interval(settings),
        "z": compute_normal_quantile(settings.confidence) if settings.has_independent_counts else None,
        "fewRows": FEW_ROWS if settings.counts_rows else 0,
        "within": settings.within and shorten_text(settings.within),
        "mostDrawn": MAX_CURVES,
    }


def _encode_curve(curve: ListedCurve, asked: tuple[str, ...], settings: Settings) -> Row:
    row, rules = curve.summary, {point["rule"]: point for point in curve.tables["operating_points"]}
    verdict = answers.judge_auc(row, settings)
    data = {
        "name": row["name"],
        "verdict": verdict,
        **{name: _shorten_number(row[name]) for name in ("rows", "positives", "negatives")},
        **{
            short: _round_figure(row[name])
            for short, name in (("auc", "auc"), ("low", "auc_ci_low"), ("high", "auc_ci_high"))
        },
        "weakness": None if row["auc"] is None or verdict == answers.TOO_FEW else round(answers.rank_weakness(row), 6),
        "isHeadline": row["is_headline"] or None,
        "isFloat32": row["score_column"] in (settings.float32_scores or ()) or None,
        "isLower": row["score_column"] in settings.lower_is_positive or None,
        "rules": [_encode_point(rules[rule]) if rule in rules else None for rule in asked] if rules else None,
        "bands": [
            [band["band"], wording.format_threshold(band["threshold"]), *(_round_figure(band[name]) for name in _BAND)]
            for band in curve.tables["bands"]
        ]
        or None,
    }
    if curve.points is not None:
        data["points"] = [_encode_point(point) for point in curve.points[["threshold", "tp", "fp"]].to_dict("records")]
    if row["calibration_ratio"] is not None:
        data["calibration"] = [_round_figure(row[name]) for name in ("calibration_ratio", "ece")]
    if members := curve.row("group_auc"):
        data["members"] = [_round_figure(members[name]) for name in _MEMBERS]
    for table in ("comparison", "drift"):
        if test := curve.row(table):
            data[table] = [
                answers.judge_difference(test, row, settings),
                *(_round_figure(test[name], 6) for name in _TEST),
            ]
            data[table].append(
                wording.format_p_value(test["p_value"]) if table == "comparison" else _round_figure(test["psi"])
            )
    return {name: value for name, value in data.items() if value is not None}


def _encode_point(point: Any) -> list[Any]:
    """Empty where no threshold meets a rule. An infinite threshold is text, which JSON can hold."""
    if point["tp"] is None:
        return []
    threshold = point["threshold"]
    own = (
        None
        if threshold is None or math.isnan(threshold)
        else threshold
        if math.isfinite(threshold)
        else repr(threshold)
    )
    return [own, _shorten_number(point["tp"]), _shorten_number(point["fp"])]


def _encode_bars(points: pd.DataFrame, settings: Settings) -> Row:
    # A curve that used little of its room was not thinned, so its steps are single scores.
    bars = compute_score_bars(points, is_whole=settings.points == "all" or 4 * len(points) < settings.points)
    left_out = {side: max(0.0, 1 - bars[side].sum()) for side in ("positives", "negatives")}
    said = " and ".join(f"{wording.format_percent(own)} of the {side}" for side, own in left_out.items() if own > 1e-9)
    return {
        **{str(name): own for name, own in bars.to_dict("list").items()},
        "note": said and f"Left out at the ends: {said}.",
    }


def _encode_trend(trend: Trend, series: dict[str, int]) -> Row:
    lines = [
        {
            "group": line.group,
            "name": line.series,
            "series": series[line.series],
            "at": [point["at"] for point in line.points],
        }
        | {name: [_round_figure(point[name]) for point in line.points] for name in _TREND}
        for line in trend.lines
    ]
    return {"axis": shorten_text(trend.axis.name), "lines": lines}


def _round_figure(value: float | None, digits: int = 4) -> float | None:
    if value is None:
        return None
    # A rare class has rates that four places would show as 0.
    return _shorten_number(float(f"{value:.3g}") if abs(value) < 10**-digits * 10 else round(value, digits))


def _shorten_number(value: float) -> float:
    return int(value) if float(value).is_integer() and abs(value) < 2**53 else float(f"{value:.12g}")
