"""The figures, their goals, and the table that shows them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median

Samples = Sequence[float]


@dataclass(frozen=True)
class Goal:
    text: str
    holds: Callable[[Samples, Samples], bool]
    """Takes ours and the baseline's."""


def times_at_most(most: float) -> Goal:
    return Goal(f"at most {most:g} times", lambda ours, theirs: median(ours) <= most * median(theirs))


def times_faster(least: float) -> Goal:
    return Goal(f"at least {least:g} times faster", lambda ours, theirs: median(ours) * least <= median(theirs))


def under(limit: float, unit: str) -> Goal:
    return Goal(f"under {limit:g} {unit}", lambda ours, _: median(ours) < limit)


# Noise is how far the baseline's own runs lie apart.
WITHIN_NOISE = Goal("within noise", lambda ours, theirs: min(theirs) <= median(ours) <= max(theirs))


@dataclass(frozen=True)
class Figure:
    work: str
    unit: str
    goal: Goal
    ours: Samples
    baseline: str = ""
    theirs: Samples = ()

    def __str__(self) -> str:
        against = f"{self.baseline}: {self._shown(self.theirs)}" if self.theirs else ""
        ratio = f"{median(self.ours) / median(self.theirs):.3g}" if self.theirs else ""
        holds = "yes" if self.goal.holds(self.ours, self.theirs) else "**no**"
        return f"| {self.work} | {self._shown(self.ours)} | {against} | {ratio} | {self.goal.text} | {holds} |"

    def _shown(self, samples: Samples) -> str:
        least, middle, most = (f"{float(f'{pick(samples):.3g}'):,g}" for pick in (min, median, max))
        return f"{middle} {self.unit}" + f" ({least} to {most})" * (least != most)


def table(figures: Iterable[Figure]) -> str:
    return "\n".join(["| Work | Ours | Baseline | Ratio | Goal | Holds |", "|---" * 6 + "|", *map(str, figures)])
