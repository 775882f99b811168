"""A result as a few short tables, for the terminal and for notebooks."""

from collections.abc import Callable
from html import escape

import pandas as pd

from spark_roc._engines.publishing import with_internal_names
from spark_roc._model import tags
from spark_roc._model.settings import Settings
from spark_roc._model.texts import shortened
from spark_roc._report import extract, wording
from spark_roc._report.extract import Row
from spark_roc._results.result import Result, curve_name

MOST_ROWS = 40


def as_text(result: Result) -> str:
    parts = _parts(result)
    return "\n\n".join(part if isinstance(part, str) else part.to_string(index=False) for part in parts)


def as_html(result: Result) -> str:
    parts = _parts(result)
    return "\n".join(f"<p>{escape(part)}</p>" if isinstance(part, str) else part.to_html(index=False) for part in parts)


def _parts(result: Result) -> list[pd.DataFrame | str]:
    settings = result.settings
    parts: list[pd.DataFrame | str] = []
    if constant := tuple(tag for tag in settings.tags if tag.value is not None):
        parts.append(f"Tags: {tags.shown(constant)}")
    if result.is_empty:
        return [*parts, "The result has no rows."]
    for name, shown in SHOWN.items():
        if name not in result.tables:
            continue
        # Naming a million curves would take longer than finding the first of them.
        table = with_internal_names(result.table(name), settings).orderBy(*extract.in_reading_order(settings, name))
        rows = extract.records(table.limit(MOST_ROWS + 1).select("*", curve_name(settings, table=name)), settings)
        rows = [row | {key: shortened(row[key]) for key in ("baseline", "rule") if key in row} for row in rows]
        parts.append(pd.DataFrame([{name: row["name"], **shown(row, settings)} for row in rows[:MOST_ROWS]]))
        if len(rows) > MOST_ROWS:
            parts.append(f"These are the first {MOST_ROWS} rows; the table `{name}` has the rest.")
        if name == "summary":
            parts += wording.notes(settings, rows[:MOST_ROWS])
    return parts


def _summary(row: Row, settings: Settings) -> dict[str, str]:
    shown = {name: wording.count(row[name]) for name in ("rows", "rows_dropped", "positives")}
    shown["auc"] = wording.share(row["auc"], 6)
    if settings.method == "bucket":
        shown["bounds"] = wording.span(row["auc_lower_bound"], row["auc_upper_bound"], 6)
    shown[wording.interval_name(settings)] = wording.span(row["auc_ci_low"], row["auc_ci_high"])
    if settings.cluster is not None:
        shown["clusters"] = wording.count(row["clusters"])
    figures = ["ks", "average_precision", *(["partial_auc_standardized"] if settings.max_fpr else [])]
    figures += ["log_loss", "brier", "calibration_ratio", "ece"] if settings.probability else []
    verdict = wording.MAY_BE_CHANCE if wording.may_be_chance(row) else row["verdict"]
    return shown | {name: wording.share(row[name]) for name in figures} | {"verdict": verdict}


def _comparison(row: Row, settings: Settings) -> dict[str, str]:
    return {
        "baseline": row["baseline"],
        "difference": wording.share(row["difference"], 6),
        wording.interval_name(settings): wording.span(row["difference_ci_low"], row["difference_ci_high"], 6),
        "z": wording.share(row["z"], 2),
        "p_value": wording.p_value(row["p_value"]),
    }


def _drift(row: Row, settings: Settings) -> dict[str, str]:
    return {
        **{name: wording.share(row[name], 6) for name in ("auc", "reference_auc", "difference")},
        wording.interval_name(settings): wording.span(row["difference_ci_low"], row["difference_ci_high"], 6),
        "p_value": wording.p_value(row["p_value"]),
        "psi": wording.share(row["psi"]),
    }


def _operating_point(row: Row, _: Settings) -> dict[str, str]:
    return {
        "rule": row["rule"],
        "threshold": wording.threshold(row["threshold"]),
        **{name: wording.count(row[name]) for name in ("tp", "fp")},
        **{name: wording.share(row[name]) for name in ("tpr", "fpr", "precision")},
    }


def _group_auc(row: Row, _: Settings) -> dict[str, str]:
    return {
        **{name: wording.count(row[name]) for name in ("groups", "groups_undefined")},
        **{name: wording.share(row[name], 6) for name in ("auc_mean", "auc_by_weight", "auc_by_positives")},
    }


def _average(row: Row, _: Settings) -> dict[str, str]:
    return {
        "average": row["average"],
        **{name: wording.count(row[name]) for name in ("classes", "classes_undefined")},
        **{name: wording.share(row[name], 6) for name in ("auc", "average_precision")},
    }


def _band(row: Row, settings: Settings) -> dict[str, str]:
    rates = ["share", *(["mean_score"] if settings.probability else []), "positive_rate", "lift", "tpr"]
    return {
        "band": str(row["band"]),
        "threshold": wording.threshold(row["threshold"]),
        **{name: wording.count(row[name]) for name in ("positives", "negatives")},
        **{name: wording.share(row[name]) for name in rates},
    }


SHOWN: dict[str, Callable[[Row, Settings], dict[str, str]]] = {
    "summary": _summary,
    "averages": _average,
    "comparison": _comparison,
    "drift": _drift,
    "operating_points": _operating_point,
    "group_auc": _group_auc,
    "bands": _band,
}
