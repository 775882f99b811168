"""Families: the curves of a run that share a target, a purpose and their key columns."""

from typing import Literal, NamedTuple

from spark_roc._model.keys import MEMBER, group_keys
from spark_roc._model.settings import Settings


class Family(NamedTuple):
    # A comparison ranks each row twice: first by the baseline, then by the challenger. The averages micro and ovo
    # pool a model's classes, under its first target.
    purpose: Literal["curves", "members", "clusters", "baseline", "challenger", "micro", "ovo"]
    score: int  # the target's position
    is_overall: bool

    def keys(self, settings: Settings) -> list[str]:
        return ([] if self.is_overall else group_keys(settings)) + ([MEMBER] if self.purpose == "members" else [])

    def ranked_by(self, settings: Settings) -> int:
        return settings.target(self.score).class_position if self.purpose == "baseline" else self.score

    def copies(self, settings: Settings) -> int:
        """How many observations a row gives."""
        return {"micro": len(settings.classes), "ovo": 2 * len(settings.classes) - 2}.get(self.purpose, 1)


def families(settings: Settings) -> list[Family]:
    found = []
    for score, target in enumerate(settings.targets):
        for is_overall in (False, True) if settings.overall else (False,):
            asked = {
                Family("curves", score, is_overall): True,
                Family("members", score, is_overall): settings.within is not None,
                Family("clusters", score, is_overall): settings.cluster is not None,
                Family("baseline", score, is_overall): score in settings.challengers,
                Family("challenger", score, is_overall): score in settings.challengers,
                Family("micro", score, is_overall): score == target.model and "micro" in settings.averages,
                Family("ovo", score, is_overall): score == target.model and "ovo" in settings.averages,
            }
            found += [family for family, is_asked in asked.items() if is_asked]
    return found
