"""A challenger's rates and losses against a baseline's on the same rows, by the difference of each row's influences.

Where a rule holds a rate, the rows chose the threshold, which is then noisy too. So a figure's influence is its own,
less the held rate's times the curve's slope.
"""

from collections.abc import Callable
from typing import NamedTuple

from spark_roc._config.arguments import Rule
from spark_roc._config.settings import Settings
from spark_roc._metrics.influence import LOSSES, add_up, compute_correction, find_side, sum_squared_influences
from spark_roc._metrics.probability import compute_probability_sums
from spark_roc._metrics.rates import COUNTS, RATES, Rate, count_effective_rows
from spark_roc._metrics.terms import SIDES, Ops, Steps, Sums, Terms, Values

PAIRED_COUNTS = (*COUNTS, "baseline_tp", "baseline_fp")
MIN_ROWS = 20  # on each side of a threshold; with fewer, a test raises too many false alarms
_MAX_MISMATCH = 0.5  # in standard errors
_MODELS = {"": 1.0, "baseline_": -1.0}


class PairedError(NamedTuple):
    error: Values
    is_tested: Values


def compute_loss_differences(ops: Ops, score: Values, baseline: Values) -> Terms:
    """The challenger's loss less the baseline's, for a row of each class."""
    found: Terms = {}
    for side, weights in zip(SIDES, ((1.0, 0.0), (0.0, 1.0)), strict=True):
        own, theirs = (compute_probability_sums(ops, each, *weights) for each in (score, baseline))
        found |= {f"{side}_{loss}": own[name] - theirs[name] for loss, name in LOSSES.items()}
    return found


def compute_loss_errors(ops: Ops, sums: Sums, settings: Settings) -> dict[str, PairedError]:
    found = {}
    for loss in LOSSES:
        squares = sum_squared_influences(ops, sums, Rate((loss,), SIDES).compute_gradient(ops, sums), settings)
        found[loss] = PairedError(ops.sqrt(squares * compute_correction(ops, sums, SIDES, settings)), True)
    return found


def compute_slopes(ops: Ops, order: Values, rises: Terms, settings: Settings) -> Terms:
    """From each rate's rise between the points below and above the rule in position `order`."""
    held = _pick_held(ops, order, settings, lambda name: rises[name])
    return {f"{name}_slope": ops.divide(rises[name], held) for name in RATES}


def compute_rate_errors(ops: Ops, sums: Steps, settings: Settings) -> dict[str, PairedError]:
    """`sums` has both models' slopes too, and in `order` the rule's position.

    The steps are: each model's rates with their derivatives, named like `tpr_per_tp`; the same of the held rate; the
    derivatives of the differences; and their errors.
    """
    steps: Terms = {"is_given": _is_rule(ops, sums["order"], settings, lambda rule: rule.is_fixed)}
    for model in _MODELS:
        for name, rate in ((name, rate.prefix_counts(model)) for name, rate in RATES.items()):
            steps[f"{model}{name}_slope"] = ops.where(steps["is_given"], 0.0, sums[f"{model}{name}_slope"])
            gradient = rate.compute_gradient(ops, sums)
            steps |= {f"{model}{name}_per_{count}": gradient.get(count, 0.0) for count in _list_counts(model)}
            steps[f"{model}{name}"] = ops.divide(*rate.sum_counts(sums))
            steps[f"{model}{name}_fewest"] = _count_fewest_rows(ops, sums, rate, settings)
    sums.update(steps)
    endings = [(model, ending) for model in _MODELS for ending in ("", "_fewest", *_name_derivatives(model))]
    sums.update(
        {
            f"{model}held{ending}": _pick_held(ops, sums["order"], settings, _look_up(sums, model, ending))
            for model, ending in endings
        }
    )
    sums.update(
        {
            f"{name}_difference_per_{count}": _compute_derivative(ops, sums, name, count, settings)
            for name in RATES
            for count in PAIRED_COUNTS
        }
    )
    sums.update({f"{name}_difference_se": _compute_error(ops, sums, name, settings) for name in RATES})
    return {name: PairedError(sums[f"{name}_difference_se"], _is_tested(ops, sums, name, settings)) for name in RATES}


def _compute_derivative(ops: Ops, sums: Sums, name: str, count: str, settings: Settings) -> Values:
    """The difference of a rate by one count, scaled so that its square has the correction for few rows."""
    derivative = add_up(
        (sums[f"{model}{name}_per_{count}"] - sums[f"{model}{name}_slope"] * sums[f"{model}held_per_{count}"]) * sign
        for model, sign in _MODELS.items()
        if count in _list_counts(model)
    )
    # As for the AUC, a rate of one class takes each class as a sample of its own.
    rows = [find_side(count)] if name in ("tpr", "fpr") else SIDES
    corrected = derivative * ops.sqrt(compute_correction(ops, sums, rows, settings))
    if find_side(count) in map(find_side, RATES[name].among):
        return corrected
    # The other class may be too small for a correction, which does not matter where it plays no part.
    return ops.where(derivative == 0, 0.0, corrected)


def _compute_error(ops: Ops, sums: Sums, name: str, settings: Settings) -> Values:
    gradient = {count: sums[f"{name}_difference_per_{count}"] for count in PAIRED_COUNTS}
    is_held = _is_held(ops, sums["order"], settings, name)
    return ops.where(~is_held, ops.sqrt(sum_squared_influences(ops, sums, gradient, settings)), None)


def _is_tested(ops: Ops, sums: Sums, name: str, settings: Settings) -> Values:
    own, held = (ops.least(sums[f"{rate}_fewest"], sums[f"baseline_{rate}_fewest"]) for rate in (name, "held"))
    # Ties, or the steps between a rare class's rows, can leave the two models at different values of the held rate.
    slope = (sums[f"{name}_slope"] + sums[f"baseline_{name}_slope"]) / 2
    is_level = ops.abs(slope * (sums["held"] - sums["baseline_held"])) <= sums[f"{name}_difference_se"] * _MAX_MISMATCH
    return (own >= MIN_ROWS) & (sums["is_given"] | ((held >= MIN_ROWS) & is_level))


def _count_fewest_rows(ops: Ops, sums: Sums, rate: Rate, settings: Settings) -> Values:
    """Of a rate's hits or its misses. With sampling weights or clusters, this is Kish's effective number."""
    hits, total = rate.sum_counts(sums)
    if settings.has_independent_counts:
        return ops.least(hits, total - hits)
    others = {name: 1.0 if name in rate.among else -1.0 for name in sorted({*rate.hits} ^ {*rate.among})}
    sides = (dict.fromkeys(rate.hits, 1.0), others)
    return ops.least(*(count_effective_rows(ops, sums, counts, settings) for counts in sides))


def _list_counts(model: str) -> tuple[str, ...]:
    return (*SIDES, f"{model}tp", f"{model}fp")


def _name_derivatives(model: str) -> list[str]:
    return [f"_per_{count}" for count in _list_counts(model)]


def _look_up(sums: Sums, model: str, ending: str) -> Callable[[str], Values]:
    return lambda name: sums[f"{model}{name}{ending}"]


def _pick_held(ops: Ops, order: Values, settings: Settings, of_rate: Callable[[str], Values]) -> Values:
    """For each rule, what `of_rate` gives for the rate that it holds; 0 if it holds none."""
    picked = order * 0.0
    for name in sorted({rule.held_rate for rule in settings.rules if rule.held_rate}):
        picked = ops.where(_is_held(ops, order, settings, name), of_rate(name), picked)
    return picked


def _is_held(ops: Ops, order: Values, settings: Settings, rate: str) -> Values:
    return _is_rule(ops, order, settings, lambda rule: rule.held_rate == rate)


def _is_rule(ops: Ops, order: Values, settings: Settings, holds: Callable[[Rule], bool]) -> Values:
    return ops.pick([float(holds(rule)) for rule in settings.rules], order) > 0
