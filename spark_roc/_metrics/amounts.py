"""The money that a threshold catches, stops in vain and misses."""

from spark_roc._metrics.terms import Ops, Sums, Terms


def compute_amount_terms(row: Sums) -> Terms:
    at_stake, flag = row["pos"] * row["amount"], row["flag"]
    return {
        "amount_tp": at_stake * flag,
        "amount_fp": row["neg"] * row["amount"] * flag,
        "amount_fn": at_stake * (1 - flag),
    }


def compute_amount_columns(ops: Ops, sums: Sums) -> Terms:
    columns = {name: sums[name] for name in ("amount_tp", "amount_fp", "amount_fn")}
    return columns | {"amount_recall": ops.divide(sums["amount_tp"], sums["amount_tp"] + sums["amount_fn"])}
