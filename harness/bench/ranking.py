"""Which variants are the fastest, as far as the noise lets one tell."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from ukern.core.groups import grouped

from .measuring import Row
from .ratios import races

MARGIN = 0.02  # a lead this small comes and goes with where code and arrays lie


def leaders(rows: Iterable[Row]) -> list[str]:
    """The fastest entrant over the cases that all of them ran, and then those that tie with it.

    Two tie if the middle halves of their samples overlap, or come within the margin.
    """
    quartiles = {
        entrant: [
            geometric_mean(q)
            for q in zip(*(r.timing.quartiles for r in own if r.timing), strict=True)
        ]
        for entrant, own in grouped(
            (row for row in rows if row.timing), lambda row: row.entrant
        ).items()
    }
    order = sorted(quartiles, key=lambda entrant: quartiles[entrant][1])
    return [name for name in order if quartiles[name][0] <= quartiles[order[0]][2] * (1 + MARGIN)]


def main_contest(rows: Sequence[Row]) -> list[Row]:
    """Of one family and type: the timed rows of the cases that most of its variants share."""
    timed = races(row for row in rows if row.timing)
    contests = grouped(timed, lambda race: " ".join(row.entrant for row in race))
    return [row for race in max(contests.values(), key=lambda own: len(own[0])) for row in race]
