"""The page's answers, in a sentence or two each. Too few rows give a caution, never a verdict."""

from collections import Counter
from collections.abc import Iterator
from statistics import median

from spark_roc._metrics.cautions import FEW_ROWS
from spark_roc._metrics.clusters import FEW_CLUSTERS
from spark_roc._model.settings import Settings
from spark_roc._report import wording
from spark_roc._report.extract import Row
from spark_roc._report.listing import Listed, Listing
from spark_roc._report.trend import Trend
from spark_roc._report.wording import quoted, share

TOO_FEW = "too few to judge"
_MOST_ANSWERS, _RECENT = 3, 7


def scarcity(row: Row, settings: Settings) -> str | None:
    """Why the interval of a row of `summary` cannot be trusted."""
    if row["clusters"] is not None and row["clusters"] < FEW_CLUSTERS:
        return f"there are only {row['clusters']} clusters"
    if not settings.counts_rows:
        return f"there are only {row['rows']} rows" if row["rows"] < 2 * FEW_ROWS else None
    side = min(("positives", "negatives"), key=row.__getitem__)
    return f"the {side} number only {wording.count(row[side])}" if row[side] < FEW_ROWS else None


def verdict(row: Row, settings: Settings) -> str:
    if row["auc"] is None:
        return "one class only"
    if scarcity(row, settings):
        return TOO_FEW
    low, high = (row[end] for end in ("auc_ci_low", "auc_ci_high"))
    if row["verdict"] == "random" or (low is not None and low <= 0.5 <= high):
        return "not told apart from chance"
    return {"perfect": "perfect on these rows", "better_than_random": "better than chance"}.get(
        row["verdict"], "worse than chance"
    )


def outcome(test: Row, summary: Row, settings: Settings) -> str:
    """Of a row of `comparison` or `drift`."""
    if test["difference"] is None:
        return "not judged"
    if scarcity(summary, settings):
        return TOO_FEW
    if test["difference_ci_low"] is None:
        return "no interval"
    return (
        "better"
        if test["difference_ci_low"] > 0
        else "worse"
        if test["difference_ci_high"] < 0
        else "no clear difference"
    )


def quality(listing: Listing, settings: Settings) -> Iterator[str]:
    if listing.averages and listing.headlines:
        for row in [row for row in listing.averages if row["average"] == settings.average[0]][:_MOST_ANSWERS]:
            yield f"{row['name']}: the {row['average']} average of the classes' AUCs is {share(row['auc'])}."
        return
    for row in (curve.summary for curve in listing.headlines[:_MOST_ANSWERS]):
        if row["auc"] is None:
            yield f"{row['name']} has no AUC, since only one class is present."
        else:
            yield f"{_with_auc(row, settings)}, {verdict(row, settings)}."
    if not listing.headlines and listing.spread.quartiles:
        yield f"There is no pooled figure. The median AUC of the groups is {share(listing.spread.quartiles[1])}."
    elif not listing.headlines:
        yield "There is no AUC: " + ("no group has both classes." if listing.curves else "the result has no rows.")


def winner(listing: Listing, settings: Settings) -> Iterator[str]:
    baseline = f"the baseline {quoted(settings.baseline or '')}"
    tests = [(curve, test) for curve in listing.headlines if (test := curve.row("comparison"))]
    for curve, test in sorted(tests, key=lambda pair: -(pair[1]["difference"] or 0))[:_MOST_ANSWERS]:
        name, found = curve.summary["name"], outcome(test, curve.summary, settings)
        said = {
            "better": f"{name} beats {baseline}",
            "worse": f"{name} loses to {baseline}",
            "no clear difference": f"Neither {name} nor {baseline} clearly wins",
        }.get(found, f"{name} against {baseline}: {found}")
        yield f"{said}{_change(test, 'baseline_auc', settings)}."
    if counts := _outcomes(
        [curve for curve in listing.curves if not curve.summary["is_headline"]], "comparison", settings
    ):
        yield f"By group{', of those listed' * bool(listing.left_out)}, against {baseline}: {counts}."


def weakness(curves: list[Listed], settings: Settings) -> Iterator[str]:
    rows = [curve.summary for curve in curves if curve.summary["auc"] is not None]
    if judged := [row for row in rows if not scarcity(row, settings)]:
        weakest = min(judged, key=weakness_rank)
        yield f"The most clearly weak is {_with_auc(weakest, settings)}."
    if few := len(rows) - len(judged):
        yield f"{few:,} of the {len(curves):,} listed {'has' if few == 1 else 'have'} too few rows to judge."


def weakness_rank(row: Row) -> float:
    """The top of the interval: a low AUC that may be bad luck does not come first."""
    return float(row["auc"] if row["auc_ci_high"] is None else row["auc_ci_high"])


def course(trend: Trend | None, listing: Listing, settings: Settings) -> Iterator[str]:
    tests = [(curve, test) for curve in listing.headlines if (test := curve.row("drift"))]
    for curve, test in tests[:_MOST_ANSWERS]:
        found = outcome(test, curve.summary, settings)
        said = f"is {found} than the reference" if found in ("better", "worse") else f"against the reference: {found}"
        psi = "" if test["psi"] is None else f" PSI is {share(test['psi'])}."
        yield f"{curve.summary['name']} {said}{_change(test, 'reference_auc', settings)}.{psi}"
    if len(tests) < len(listing.curves) and (counts := _outcomes(listing.curves, "drift", settings)):
        yield f"Of all that are listed, against the reference: {counts}."
    for line in trend.lines[:_MOST_ANSWERS] if trend else ():
        points = [point for point in line.points if point["auc"] is not None]
        if len(points) > 1:
            recent = min(_RECENT, len(points) // 2)
            now, before = (median(point["auc"] for point in own) for own in (points[-recent:], points[:-recent]))
            lowest = min(points, key=lambda point: point["auc"])
            latest = f"the last {recent} have a median AUC of" if recent > 1 else "the last has an AUC of"
            yield (
                f"{line.name}, {points[0]['at']} to {points[-1]['at']}: {latest} {share(now, 3)}, against "
                f"{share(before, 3)} before. The lowest is {share(lowest['auc'], 3)}, at {lowest['at']}."
            )


def calibration(listing: Listing, settings: Settings) -> Iterator[str]:
    for curve in listing.headlines[:_MOST_ANSWERS]:
        row = curve.summary
        caution = f" Caution: {few}." if (few := scarcity(row, settings)) else ""
        if row["calibration_ratio"] is not None:
            yield (
                f"{row['name']}: the scores add up to {row['calibration_ratio']:.1%} of the positives that there are. "
                f"In a typical band they are off by {row['ece'] * 100:#.2g} percentage points.{caution}"
            )
        elif top := next((band for band in curve.tables["bands"] if band["lift"] is not None), None):
            yield (
                f"{row['name']}: the top {wording.percent(top['alert_rate'])} of the rows hold "
                f"{wording.percent(top['tpr'])} of the positives, a lift of {top['lift']:.3g}.{caution}"
            )


def _outcomes(curves: list[Listed], table: str, settings: Settings) -> str:
    counts = Counter(outcome(test, curve.summary, settings) for curve in curves if (test := curve.row(table)))
    return ", ".join(f"{found} in {count:,}" for found, count in counts.most_common())


def _with_auc(row: Row, settings: Settings) -> str:
    return f"{row['name']}: AUC {share(row['auc'])}{_interval(row, 'auc', settings)}"


def _change(test: Row, other: str, settings: Settings) -> str:
    if test["difference"] is None:
        return ""
    digits = 4 if abs(test["difference"]) >= 0.001 else 6
    return (
        f": AUC {share(test['auc'], digits)} against {share(test[other], digits)}, a difference of "
        f"{test['difference']:+.{digits}f}{_interval(test, 'difference', settings, digits)}"
    )


def _interval(row: Row, figure: str, settings: Settings, digits: int = 4) -> str:
    low, high = row[f"{figure}_ci_low"], row[f"{figure}_ci_high"]
    return "" if low is None else f" ({wording.interval_name(settings)} {wording.span(low, high, digits)})"
