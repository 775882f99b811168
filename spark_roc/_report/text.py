"""A result as a few short tables, for the terminal and for notebooks."""

from collections.abc import Callable
from html import escape

import pandas as pd
from pyspark.sql import functions as F

from spark_roc._config import arguments
from spark_roc._config.messages import shorten_text
from spark_roc._config.settings import Settings
from spark_roc._engines.tables import find_position, to_internal_names
from spark_roc._metrics.differences import OF_OPERATING_POINTS
from spark_roc._metrics.influence import LOSSES
from spark_roc._report import extract, wording
from spark_roc._report.extract import Row
from spark_roc._results.gaps import add_gaps
from spark_roc._results.result import Result, name_curve

MAX_ROWS = 40


def format_text(result: Result) -> str:
    parts = _build_parts(result)
    return "\n\n".join(part if isinstance(part, str) else part.to_string(index=False) for part in parts)


def format_html(result: Result) -> str:
    parts = _build_parts(result)
    return "\n".join(f"<p>{escape(part)}</p>" if isinstance(part, str) else part.to_html(index=False) for part in parts)


def _build_parts(result: Result) -> list[pd.DataFrame | str]:
    settings = result.settings
    parts: list[pd.DataFrame | str] = []
    if constant := tuple(tag for tag in settings.tags if tag.value is not None):
        parts.append(f"Tags: {arguments.format_tags(constant)}")
    if result.is_empty:
        return [*parts, "The result has no rows."]
    # One result's slices are shown by their gaps, and its summary has just the pooled rows.
    by_gaps = bool(settings.slices) and len(result.runs) == 1
    result = add_gaps(result) if by_gaps else result
    for name, shown in SHOWN.items():
        is_shown = name in result.tables and (by_gaps or name != "gaps")
        if not is_shown or not (rows := _collect_first_rows(result, name, by_gaps)):
            continue
        parts.append(pd.DataFrame([{name: row["name"], **shown(row, settings)} for row in rows[:MAX_ROWS]]))
        if len(rows) > MAX_ROWS:
            parts.append(f"These are the first {MAX_ROWS} rows; the table `{name}` has the rest.")
        if name == "summary":
            parts += wording.list_notes(settings, rows[:MAX_ROWS])
    return parts


def _collect_first_rows(result: Result, name: str, by_gaps: bool) -> list[Row]:
    settings = result.settings
    table, order = to_internal_names(result.table(name), settings), extract.order_for_reading(settings, name)
    if name == "gaps":
        # A small group can be far behind by chance, so those that are clearly behind come first.
        is_behind = (F.col("q_value") < 1 - settings.confidence) & (F.col("difference") < 0)
        table, order = (
            table.where("metric = 'auc'"),
            [~F.coalesce(is_behind, F.lit(False)), F.col("difference"), *order],
        )
    elif name == "metric_comparison":
        table = table.where(F.col("rule").isNotNull() | F.col("metric").isin(*LOSSES))
        order += [find_position("metric", (*LOSSES, *OF_OPERATING_POINTS))]
    elif by_gaps and name == "summary":
        table = table.where("is_overall")
    # Naming a million curves would take longer than finding the first of them.
    first = table.orderBy(*order).limit(MAX_ROWS + 1).select("*", name_curve(settings, table=name))
    rows = extract.collect_records(first, settings)
    return [row | {key: shorten_text(row[key]) for key in ("baseline", "rule") if row.get(key)} for row in rows]


def _format_summary(row: Row, settings: Settings) -> dict[str, str]:
    shown = {name: wording.format_count(row[name]) for name in ("rows", "rows_dropped", "positives")}
    shown["auc"] = wording.format_share(row["auc"], 6)
    if settings.method == "bucket":
        shown["bounds"] = wording.format_span(row["auc_lower_bound"], row["auc_upper_bound"], 6)
    shown[wording.name_interval(settings)] = wording.format_span(row["auc_ci_low"], row["auc_ci_high"])
    if settings.cluster is not None:
        shown["clusters"] = wording.format_count(row["clusters"])
    figures = ["ks", "average_precision", *(["partial_auc_standardized"] if settings.max_fpr else [])]
    figures += ["log_loss", "brier", "calibration_ratio", "ece"] if settings.probability else []
    verdict = wording.MAY_BE_CHANCE if wording.may_be_chance(row) else row["verdict"]
    return shown | {name: wording.format_share(row[name]) for name in figures} | {"verdict": verdict}


def _format_comparison(row: Row, settings: Settings) -> dict[str, str]:
    return {
        "baseline": row["baseline"],
        "difference": wording.format_share(row["difference"], 6),
        wording.name_interval(settings): wording.format_span(row["difference_ci_low"], row["difference_ci_high"], 6),
        "z": wording.format_share(row["z"], 2),
        "p_value": wording.format_p_value(row["p_value"]),
    }


def _format_metric_comparison(row: Row, settings: Settings) -> dict[str, str]:
    return {
        "rule": row["rule"] or "-",
        "metric": row["metric"],
        "challenger": wording.format_share(row["value"]),
        "baseline": wording.format_share(row["reference_value"]),
        "difference": wording.format_share(row["difference"]),
        wording.name_interval(settings): wording.format_span(row["difference_ci_low"], row["difference_ci_high"]),
        "verdict": wording.judge_difference(row["difference"], row["p_value"], settings),
    }


def _format_gap(row: Row, settings: Settings) -> dict[str, str]:
    return {
        "auc": wording.format_share(row["value"]),
        "against pooled": wording.format_share(row["difference"]),
        wording.name_interval(settings): wording.format_span(row["difference_ci_low"], row["difference_ci_high"]),
        "q_value": wording.format_p_value(row["q_value"]),
        "verdict": wording.judge_difference(row["difference"], row["q_value"], settings),
    }


def _format_drift(row: Row, settings: Settings) -> dict[str, str]:
    return {
        **{name: wording.format_share(row[name], 6) for name in ("auc", "reference_auc", "difference")},
        wording.name_interval(settings): wording.format_span(row["difference_ci_low"], row["difference_ci_high"], 6),
        "p_value": wording.format_p_value(row["p_value"]),
        "psi": wording.format_share(row["psi"]),
    }


def _format_operating_point(row: Row, settings: Settings) -> dict[str, str]:
    return {
        "rule": row["rule"],
        "threshold": wording.format_threshold(row["threshold"]),
        **{name: wording.format_count(row[name]) for name in ("tp", "fp")},
        **{name: wording.format_share(row[name]) for name in ("tpr", "fpr", "precision")},
        **({} if settings.amount is None else {"amount_recall": wording.format_share(row["amount_recall"])}),
    }


def _format_group_auc(row: Row, _: Settings) -> dict[str, str]:
    return {
        **{name: wording.format_count(row[name]) for name in ("groups", "groups_undefined")},
        **{name: wording.format_share(row[name], 6) for name in ("auc_mean", "auc_by_weight", "auc_by_positives")},
    }


def _format_average(row: Row, _: Settings) -> dict[str, str]:
    return {
        "average": row["average"],
        **{name: wording.format_count(row[name]) for name in ("classes", "classes_undefined")},
        **{name: wording.format_share(row[name], 6) for name in ("auc", "average_precision")},
    }


def _format_band(row: Row, settings: Settings) -> dict[str, str]:
    rates = ["share", *(["mean_score"] if settings.probability else []), "positive_rate", "lift", "tpr"]
    return {
        "band": str(row["band"]),
        "threshold": wording.format_threshold(row["threshold"]),
        **{name: wording.format_count(row[name]) for name in ("positives", "negatives")},
        **{name: wording.format_share(row[name]) for name in rates},
    }


SHOWN: dict[str, Callable[[Row, Settings], dict[str, str]]] = {
    "summary": _format_summary,
    "averages": _format_average,
    "gaps": _format_gap,
    "comparison": _format_comparison,
    "metric_comparison": _format_metric_comparison,
    "drift": _format_drift,
    "operating_points": _format_operating_point,
    "group_auc": _format_group_auc,
    "bands": _format_band,
}
