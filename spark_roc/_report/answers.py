"""The page's answers, in a sentence or two each. Too few rows give a caution, never a verdict."""

from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import median

from spark_roc._config.messages import shorten_text
from spark_roc._config.settings import Settings
from spark_roc._metrics.clusters import FEW_CLUSTERS
from spark_roc._metrics.stats import FEW_ROWS
from spark_roc._report import wording
from spark_roc._report.extract import Row
from spark_roc._report.listing import ListedCurve, Listing
from spark_roc._report.trend import Line, Trend
from spark_roc._report.wording import format_share, quote_text

TOO_FEW, WORSE_THAN_CHANCE = "too few to judge", "worse than chance"
_MAX_ANSWERS, _RECENT = 3, 7


def explain_scarcity(row: Row, settings: Settings) -> str | None:
    """Why the interval of a row of `summary` cannot be trusted."""
    if row["clusters"] is not None and row["clusters"] < FEW_CLUSTERS:
        return f"there are only {row['clusters']} clusters"
    if not settings.counts_rows:
        return f"there are only {row['rows']} rows" if row["rows"] < 2 * FEW_ROWS else None
    side = min(("positives", "negatives"), key=row.__getitem__)
    return f"the {side} number only {wording.format_count(row[side])}" if row[side] < FEW_ROWS else None


def judge_auc(row: Row, settings: Settings) -> str:
    if row["auc"] is None:
        return "one class only"
    if explain_scarcity(row, settings):
        return TOO_FEW
    if row["verdict"] == "random" or wording.may_be_chance(row):
        return wording.MAY_BE_CHANCE
    return {"perfect": "perfect on these rows", "better_than_random": "better than chance"}.get(
        row["verdict"], WORSE_THAN_CHANCE
    )


def judge_difference(test: Row, summary: Row, settings: Settings) -> str:
    """Of a row of `comparison` or `drift`."""
    if test["difference"] is None:
        return "not judged"
    if explain_scarcity(summary, settings):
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


def describe_quality(listing: Listing, settings: Settings) -> Iterator[str]:
    rows = [curve.summary for curve in listing.headlines]
    if listing.averages and rows:
        averages = _sort_best_first(row for row in listing.averages if row["average"] == settings.average[0])
        said = "{name}: the {average} average of the classes' AUCs is {shown}."
        yield from _keep_first_few(said.format(**row, shown=format_share(row["auc"])) for row in averages)
        if any(explain_scarcity(row, settings) for row in rows):
            yield "Caution: it rests in part on a class with too few rows to judge."
    elif rows:
        yield from _keep_first_few(
            f"{row['name']} has no AUC, since only one class is present."
            if row["auc"] is None
            else f"{row['name']}: {_format_auc(row, settings)}, {judge_auc(row, settings)}."
            for row in _sort_best_first(rows)
        )
    elif listing.spread.quartiles:
        yield "There is no pooled figure."
        yield from _keep_first_few(
            f"{series}: the median AUC of the groups is {format_share(aucs[1])}."
            for series, _, aucs in listing.spread.quartiles
        )
    else:
        yield "There is no AUC: " + ("no group has both classes." if listing.curves else "the result has no rows.")


def describe_winner(listing: Listing, settings: Settings) -> Iterator[str]:
    baseline = f"the baseline {quote_text(settings.baseline or '')}"

    def sentence(row: Row, test: Row) -> str:
        name, found = row["name"], judge_difference(test, row, settings)
        said = {
            "better": f"{name} beats {baseline}",
            "worse": f"{name} loses to {baseline}",
            "no clear difference": f"Neither {name} nor {baseline} clearly wins",
        }.get(found, f"{name} against {baseline}: {found}")
        is_reversed = test["difference"] is not None and min(test["auc"], test["baseline_auc"]) < 0.5
        caution = " Caution: an AUC below 0.5 may only mean a score that points the other way." * is_reversed
        return f"{said}{_format_change(test, 'baseline_auc', settings)}.{caution}"

    yield from _keep_first_few(sentence(*each) for each in _list_tests(listing, "comparison", sign=-1))
    if counts := _count_outcomes(listing.others, "comparison", settings):
        yield f"By group{', of those listed' * bool(listing.left_out)}, against {baseline}: {counts}."


def describe_weakness(curves: list[ListedCurve], settings: Settings, by_series: bool) -> Iterator[str]:
    """By series, one model's weak spots do not hide another's."""
    rows = [curve.summary for curve in curves if curve.summary["auc"] is not None]
    judged = sorted((row for row in rows if not explain_scarcity(row, settings)), key=rank_weakness)
    weakest: dict[str, Row] = {}
    for row in judged:
        weakest.setdefault(row["series"] if by_series else "", row)

    def sentence(series: str, row: Row) -> str:
        if len(weakest) == 1:
            return f"The most clearly weak is {row['name']}: {_format_auc(row, settings)}."
        where = row["name"].removeprefix(f"{series}, ").removeprefix(f"class={row.get('class')}, ")
        return f"{shorten_text(series)} is most clearly weak in {where}: {_format_auc(row, settings)}."

    yield from _keep_first_few(map(sentence, weakest, weakest.values()))
    if few := len(rows) - len(judged):
        yield f"{few:,} of the {len(curves):,} curves listed {'has' if few == 1 else 'have'} too few rows to judge."


def rank_weakness(row: Row) -> float:
    """The top of the interval: a low AUC that may be bad luck does not come first."""
    return float(row["auc"] if row["auc_ci_high"] is None else row["auc_ci_high"])


def describe_trend(trend: Trend | None, listing: Listing, settings: Settings) -> Iterator[str]:
    def sentence(row: Row, test: Row) -> str:
        found = judge_difference(test, row, settings)
        said = f"is {found} than the reference" if found in ("better", "worse") else f"against the reference: {found}"
        psi = "" if test["psi"] is None else f" PSI is {format_share(test['psi'])}."
        return f"{row['name']} {said}{_format_change(test, 'reference_auc', settings)}.{psi}"

    yield from _keep_first_few(sentence(*each) for each in _list_tests(listing, "drift", sign=1))
    if counts := _count_outcomes(listing.others, "drift", settings):
        yield f"Of the {'other ' * bool(listing.headlines)}curves listed, against the reference: {counts}."
    lines = sorted(_describe_latest(line, settings) for line in (trend.lines if trend else ()) if len(line.points) > 1)
    yield from _keep_first_few(said for _, said in lines)


def _describe_latest(line: Line, settings: Settings) -> tuple[float, str]:
    """How far the last point lies above the usual, and the sentence. It is always named: a median hides a crash."""
    *earlier, last = line.points
    if last["auc"] is None:
        state = "no AUC, since it has no rows or one class only"
    else:
        state = _format_auc(last, settings) + f", {TOO_FEW}" * bool(explain_scarcity(last, settings))
    said = f"{line.name}: the latest, {last['at']}, has {state}."
    judged = [point for point in earlier if point["auc"] is not None and not explain_scarcity(point, settings)]
    if not judged:
        return 0, said
    aucs, lowest = [point["auc"] for point in judged], min(judged, key=lambda point: point["auc"])
    said += f" Before it, over the {len(judged):,} that can be judged, the median is {format_share(median(aucs))}"
    if len(aucs) >= 2 * _RECENT:
        said += f" ({format_share(median(aucs[-_RECENT:]))} over the last {_RECENT})"
    return (last["auc"] or 0) - median(
        aucs
    ), f"{said}, and the lowest {format_share(lowest['auc'])}, at {lowest['at']}."


def describe_calibration(listing: Listing, settings: Settings) -> Iterator[str]:
    def sentences(row: Row, bands: list[Row]) -> Iterator[str]:
        caution = f" Caution: {few}." if (few := explain_scarcity(row, settings)) else ""
        filled = [band for band in bands if band["positive_rate"] is not None]
        if row["calibration_ratio"] is not None:
            said = f"{row['name']}: the mean score is {row['calibration_ratio']:.3f} times the share of positives."
            if worst := max(filled, key=lambda band: abs(band["mean_score"] - band["positive_rate"]), default=None):
                said += (
                    f" Band {worst['band']} is furthest off: it scores "
                    f"{wording.format_percent(worst['mean_score'])}, and "
                    f"{wording.format_percent(worst['positive_rate'])} of it is positive."
                )
            yield said + caution
        elif filled and (top := filled[0])["lift"] is not None:
            yield (
                f"{row['name']}: the top {wording.format_percent(top['alert_rate'])} of the rows hold "
                f"{wording.format_percent(top['tpr'])} of the positives, a lift of {top['lift']:.3g}.{caution}"
            )

    return _keep_first_few(
        said for curve in listing.headlines for said in sentences(curve.summary, curve.tables["bands"])
    )


def _keep_first_few(sentences: Iterable[str]) -> Iterator[str]:
    every = list(sentences)
    yield from every[:_MAX_ANSWERS]
    if len(every) > _MAX_ANSWERS:
        yield "There are more below."


def _sort_best_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: -(row["auc"] or 0))


def _list_tests(listing: Listing, table: str, sign: int) -> list[tuple[Row, Row]]:
    """Each headline with its test, by rising difference times the sign."""
    tests = [(curve.summary, test) for curve in listing.headlines if (test := curve.row(table))]
    return sorted(tests, key=lambda pair: sign * (pair[1]["difference"] or 0))


def _count_outcomes(curves: list[ListedCurve], table: str, settings: Settings) -> str:
    counts = Counter(judge_difference(test, curve.summary, settings) for curve in curves if (test := curve.row(table)))
    return ", ".join(f"{found} in {count:,}" for found, count in counts.most_common())


def _format_auc(row: Row, settings: Settings) -> str:
    return f"AUC {format_share(row['auc'])}{_format_interval(row, 'auc', settings)}"


def _format_change(test: Row, other: str, settings: Settings) -> str:
    if test["difference"] is None:
        return ""
    digits = 4 if abs(test["difference"]) >= 0.001 else 6
    return (
        f": AUC {format_share(test['auc'], digits)} against {format_share(test[other], digits)}, a difference of "
        f"{test['difference']:+.{digits}f}{_format_interval(test, 'difference', settings, digits)}"
    )


def _format_interval(row: Row, figure: str, settings: Settings, digits: int = 4) -> str:
    low, high = row[f"{figure}_ci_low"], row[f"{figure}_ci_high"]
    return "" if low is None else f" ({wording.name_interval(settings)} {wording.format_span(low, high, digits)})"
