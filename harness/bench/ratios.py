"""Compares the rows of a race: the ratios that speed is judged by, and who is the fastest."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from ukern.core.groups import grouped

from .measuring import MEMCPY, ONE_SHOT, OWN, Row
from .peers import NO_REORDERS

BEST_PEER = "best peer"
MARGIN = 0.02  # a lead this small comes and goes with where code and arrays lie


def races(rows: Iterable[Row]) -> list[list[Row]]:
    return list(grouped(rows, lambda row: row.race).values())


def _list_name(row: Row) -> str:
    return row.group if row.threads == 1 else f"{row.group}, {row.threads} threads"


def operator_groups(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """The rows of the operators' plans, by the list and thread count that share a mean."""
    return grouped((row for row in rows if not row.kernel and not row.plain), _list_name)


def plain_groups(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """The same for their plain calls."""
    return grouped((row for row in rows if row.plain), _list_name)


def medians(rows: Iterable[Row]) -> dict[str, float]:
    return {row.entrant: row.timing.median for row in rows if row.timing}


def peer_medians(race: Iterable[Row]) -> dict[str, float]:
    return medians(row for row in race if row.entrant not in (OWN, ONE_SHOT, MEMCPY, NO_REORDERS))


def speedups(race: Sequence[Row]) -> dict[str, float]:
    """How many times faster ukern is than each rival, and than the best of the peers."""
    times = medians(row for row in race if row.entrant != ONE_SHOT)
    if peers := peer_medians(race):
        times[BEST_PEER] = min(peers.values())
    own = times.pop(OWN, None)
    return {name: seconds / own for name, seconds in times.items()} if own else {}


def by_rival(rows: Iterable[Row]) -> dict[str, list[float]]:
    """The speed-ups of all races. The best peer is left out where there is only one."""
    found = defaultdict(list)
    for race in races(rows):
        for name, speedup in speedups(race).items():
            found[name].append(speedup)
    best = found.pop(BEST_PEER, None)
    if best and len(found.keys() - {MEMCPY, NO_REORDERS}) > 1:
        found[BEST_PEER] = best
    return found


def shares(rows: Iterable[Row]) -> list[float]:
    """Of the limit, for each of ukern's own rows."""
    own = (row for row in rows if row.kernel or row.entrant == OWN)
    return [row.limit / row.timing.median for row in own if row.timing]


def leaders(rows: Iterable[Row]) -> list[str]:
    """The fastest entrant over the cases that all of them ran, and then those that tie with it.

    Two tie if the middle halves of their samples overlap, or come within the margin.
    """
    timed = [(row.entrant, row.timing.quartiles) for row in rows if row.timing]
    quartiles = {
        entrant: [geometric_mean(each[i] for _, each in own) for i in range(3)]
        for entrant, own in grouped(timed, lambda pair: pair[0]).items()
    }
    order = sorted(quartiles, key=lambda entrant: quartiles[entrant][1])
    return [name for name in order if quartiles[name][0] <= quartiles[order[0]][2] * (1 + MARGIN)]


def main_contest(rows: Sequence[Row]) -> list[Row]:
    """Of one family and type: the timed rows of the cases that most of its variants share."""
    timed = races(row for row in rows if row.timing)
    contests = grouped(timed, lambda race: " ".join(row.entrant for row in race))
    return [row for race in max(contests.values(), key=lambda own: len(own[0])) for row in race]
