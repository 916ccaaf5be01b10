"""A simulation's results as figures and as one self-contained page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from recommender.errors import counted
from recommender.evaluation.charts import line_chart
from recommender.evaluation.pages import render
from recommender.evaluation.simulation import Replay
from recommender.learning.learner import BASE_ALONE, MEMORY_ALONE
from recommender.projects.history import Point
from recommender.tasks.scoring import Tally, total


@dataclass(frozen=True)
class Report:
    """The results of a simulation.

    `how` holds the simulation's options. `spent` has the machine's part for each number of experts' items. `usual`
    has the name and the tallies of the backend that a team would otherwise use.
    """

    replay: Replay
    how: Mapping[str, Any]
    spent: Mapping[int, Tally]
    usual: tuple[str, Sequence[Tally]] | None = None

    @property
    def parts(self) -> dict[str, tuple[str, Sequence[Tally]]]:
        """By the prefix of their keys, each part's title and tallies."""
        replay, weight = self.replay, self.replay.best_weight
        return {
            "": ("Combined", replay.combined),
            "base_": ("Base alone", replay.blends[BASE_ALONE]),
            "memory_": ("Memory alone", replay.blends[MEMORY_ALONE]),
            "constant_": (f"Best fixed mix ({weight:.0%} base)", replay.blends[weight]),
        } | ({"usual_": self.usual} if self.usual else {})

    @property
    def rows(self) -> list[tuple[str, float, int]]:
        return [(title, round(total(some).score, 1), total(some).corrections) for title, some in self.parts.values()]

    @property
    def facts(self) -> dict[str, Any]:
        replay, facts = self.replay, {"items": len(self.replay.combined), **self.how}
        for prefix, (_, score, corrections) in zip(self.parts, self.rows, strict=True):
            facts |= {f"{prefix}score": score, f"{prefix}corrections": corrections}
        facts |= {
            "constant_weight": replay.best_weight,
            "labels": total(replay.combined).true,
            "flagged_percent": round(100 * replay.flagged.items / max((replay.flagged + replay.unflagged).items, 1), 1),
            "unflagged_score": round(replay.unflagged.score, 1),
            "by_budget": [{"budget_percent": round(x, 1), "machine_score": round(y, 1)} for x, y in self._by_budget()],
        }
        if self.how.get("writing") == "segmentation":
            facts["gap_score"] = round(100 * total(replay.combined).gaps_right / max(total(replay.combined).gaps, 1), 1)
        if self.spent:
            facts |= {"budget": max(self.spent), "machine_score": round(self.spent[max(self.spent)].score, 1)}
        return facts

    def savings(self) -> Iterator[str]:
        ours = total(self.replay.combined)
        yield f"Setting {counted(ours.true, 'label')} would have taken {counted(ours.corrections, 'correction')}."
        if self.usual:
            saved = (theirs := total(self.usual[1]).corrections) - ours.corrections
            outcome = f"saves {saved:,}" if saved >= 0 else f"costs {-saved:,} more"
            yield f"{self.usual[0]}, the usual backend, would have taken {theirs:,}, so the recommender {outcome}."

    def to_html(self, name: str) -> str:
        facts, sums = self.facts, {title: list(accumulate(some)) for title, some in self.parts.values()}
        # The first few scores jump about, and would set the scale.
        scores = {t: [(one.items, one.score) for one in some[len(some) // 20 :]] for t, some in sums.items()}
        corrections = {t: [(one.items, one.corrections) for one in some] for t, some in sums.items()}
        charts = [
            line_chart(f"Cumulative {facts['measure']}", "Items annotated", scores, unit="%"),
            line_chart("Corrections so far", "Items annotated", corrections),
            line_chart(
                "Quality against the expert budget",
                "Percent sent to experts",
                {"The machine's part": self._by_budget()},
                unit="%",
            ),
        ]
        return render("report.html", name=name, facts=facts, charts=charts, rows=self.rows)

    def _by_budget(self) -> list[Point]:
        """Return the machine's score for each budget. Without a run for that, leave out the riskiest suggestions."""
        count = len(self.replay.combined)
        if self.spent:
            return [(100 * used / count, tally.score) for used, tally in self.spent.items()]
        safest = [
            one for _, one in sorted(zip(self.replay.risks, self.replay.combined, strict=True), key=lambda p: p[0])
        ]
        return [
            (percent, total(safest[: max(count * (100 - percent) // 100, 1)]).score) for percent in range(0, 100, 10)
        ]
