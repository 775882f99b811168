"""Figures and verdicts in words, the same in the terminal, the plots and the page."""

from collections.abc import Mapping
from typing import Any

from spark_roc._config.arguments import Rule
from spark_roc._config.messages import shorten_text
from spark_roc._config.settings import Settings

MAX_LABEL_LENGTH = 48  # in a chart
MAY_BE_CHANCE = "cannot be told from chance"
AVERAGES = {
    "macro": "the mean over the classes",
    "weighted": "the mean by the classes' sizes",
    "micro": "all classes' rows on one curve",
    "ovo": "the mean over all pairs of classes",
}
GATES = {
    "min_auc": "Every AUC must reach that.",
    "max_dropped": "At most that share of the rows may be dropped.",
    "require_better": "Each challenger must clearly beat the baseline, with both AUCs at 0.5 or more.",
    "max_drop": "No AUC may lie further below the reference's, unless that is within the noise.",
    "max_psi": "No scores may have moved further from the reference's, by PSI.",
}
_GATED = {
    "auc": "AUC",
    "auc_lower_bound": "AUC",
    "baseline_auc": "baseline",
    "reference_auc": "reference",
    "difference": "difference",
    "difference_ci_low": "low end of the difference",
    "psi": "PSI",
}
_RULES = {
    "fpr": "Catches the most while flagging at most {share} of the negatives.",
    "tpr": "Flags the fewest negatives while catching at least {share} of the positives.",
    "precision": "Catches the most while at least {share} of the flagged are positive.",
    "alert_rate": "Catches the most while flagging at most {share} of all rows.",
    "alerts": "Catches the most while flagging at most {0:,.10g} rows.",
    "threshold": "The threshold that was given.",
    "youden": "The widest gap between the true and the false positive rate.",
    "f1": "The best balance of precision and recall.",
    "cost": "The least cost, at {0:g} for a false alert and {1:g} for a miss.",
}


def quote_text(name: str) -> str:
    return f"“{shorten_text(name)}”"


def explain_rule(rule: Rule, settings: Settings) -> str:
    said = _RULES[rule.name].format(*rule.numbers, share=f"{sum(rule.numbers) * 100:g}%")
    is_pooled = settings.shared_threshold and rule.name != "threshold"
    return f"Chosen on all rows together, so a group's own rates may differ. {said}" if is_pooled else said


def format_gated_figure(column: str, value: float | None) -> str:
    return f"{_GATED[column]} {format_share(value)}"


def format_percent(value: float) -> str:
    return f"{value * 100:.3g}%"


def format_share(value: float | None, digits: int = 4) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def format_count(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 1000 or float(value).is_integer() else f"{value:.4g}"


def format_threshold(value: float | None) -> str:
    """Every digit: a rounded threshold flags other rows."""
    return "-" if value is None else repr(value)


def format_p_value(value: float | None) -> str:
    return "-" if value is None else "<1e-300" if value < 1e-300 else f"{value:.3g}"


def format_span(low: float | None, high: float | None, digits: int = 4) -> str:
    return "-" if low is None else f"{format_share(low, digits)} to {format_share(high, digits)}"


def name_interval(settings: Settings) -> str:
    return f"{settings.confidence * 100:g}% CI"


def format_auc(summary: Mapping[str, Any], settings: Settings) -> str:
    text = f"AUC {format_share(summary['auc'], 3)}"
    if summary["auc_ci_low"] is None:
        return text
    return f"{text}, {name_interval(settings)} {format_span(summary['auc_ci_low'], summary['auc_ci_high'], 3)}"


def may_be_chance(summary: Mapping[str, Any]) -> bool:
    return summary["auc_ci_low"] is not None and bool(summary["auc_ci_low"] <= 0.5 <= summary["auc_ci_high"])


def judge_difference(difference: float, p_value: float | None, settings: Settings) -> str:
    if p_value is None:
        return "not tested"
    return "cannot be told apart" if p_value >= 1 - settings.confidence else "higher" if difference > 0 else "lower"


def list_notes(settings: Settings, summaries: list[dict[str, Any]]) -> list[str]:
    """What a reader of these rows of `summary` should know."""
    # One score serves all groups, so a group's own AUC is no reason to reverse it.
    said = [
        f"{row['name']} is worse than random: the reversed score gives 1 - AUC = {format_share(1 - row['auc'])}."
        for row in summaries
        if row["verdict"] == "worse_than_random" and (row["is_overall"] or not settings.groups)
    ]
    if not settings.has_variance:
        said.append(
            "There is no interval, because it depends on what the weights stand for: "
            "give weight_kind (--weight-kind) as sampling or frequency."
        )
    return said
