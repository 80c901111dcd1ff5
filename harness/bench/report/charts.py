"""Benchmark rows as matplotlib figures."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import geometric_mean
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from ukern.core import cpu
from ukern.core.groups import grouped
from ukern.core.text import printable

from .. import ceilings
from ..measuring import MEMCPY, ONE_SHOT, OWN, Row
from ..peers import NEEDS, NO_REORDERS
from ..ratios import BEST_PEER, by_rival, leaders, operator_groups, races
from ..tables import size

GREY = "#666666"
COLOURS = {OWN: "C0", MEMCPY: GREY, ONE_SHOT: "C9", NO_REORDERS: "C6"} | {
    name: f"C{i}" for names in (NEEDS, cpu.isas()) for i, name in enumerate(names, 1)
}


def _seconds(row: Row) -> float:
    return row.timing.median if row.timing else np.nan


def _operations(row: Row) -> int:
    """A multiply-add is two. Work without any counts one for each element."""
    return 2 * row.work.multiply_adds or row.elements


def _speed(row: Row) -> float:
    return (2 * row.work.multiply_adds or row.work.bytes) / _seconds(row) / 1e9


def _unit(rows: Sequence[Row]) -> str:
    return "Gop/s" if rows[0].work.multiply_adds else "GB/s"


def _figure(title: str, width: float, height: float) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    axes = figure.add_subplot()
    figure.suptitle(printable(title), x=0.01, ha="left", weight="bold", size=10)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _logarithmic(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def roofline(rows: Sequence[Row]) -> Figure:
    figure, axes = _figure("One thread, under the ceilings measured in this run", 7.4, 5)
    own = [row for row in rows if row.entrant == OWN and row.threads == 1 and not row.plain]
    winners = [min(race, key=_seconds) for race in races(row for row in rows if row.kernel)]
    points = [row for row in own or winners if row.work.bytes and _operations(row)]
    intensities = [_operations(row) / row.work.bytes for row in points]
    left, right = min([0.06, *intensities]) / 2, max([200, *intensities]) * 2

    peaks = {label: rate / 1e9 for label, rate in ceilings.peaks().items()}
    rates = {level: rate / 1e9 for level, rate in ceilings.bandwidths().items()}
    top, lines = max(peaks.values()), {"color": GREY, "linewidth": 1}
    for label, peak in peaks.items():
        axes.plot([peak / max(rates.values()), right], [peak, peak], **lines)
        axes.text(right, peak, f"{label} {peak:.0f} Gop/s", ha="right", va="bottom", color=GREY)
    for (level, rate), style in zip(rates.items(), ("-", "--", "-.", ":"), strict=True):
        label = f"{level} {rate:.0f} GB/s"
        axes.plot([left, top / rate], [left * rate, top], linestyle=style, label=label, **lines)
    for name, members in grouped(points, lambda row: row.race.partition("/")[0]).items():
        x = [_operations(row) / row.work.bytes for row in members]
        y = [_operations(row) / _seconds(row) / 1e9 for row in members]
        axes.scatter(x, y, s=14, alpha=0.7, linewidths=0, label=printable(name).lstrip("_"))
    axes.set(xscale="log", yscale="log", xlabel="operations per byte", ylabel="Gop/s")
    _logarithmic(axes.xaxis, axes.yaxis)
    axes.legend(loc="lower right", frameon=False, ncols=2)
    return figure


def peer_bars(way: str, lists: Mapping[str, Sequence[Row]]) -> Figure | None:
    bars = [
        (group, rival, ratios)
        for group, members in lists.items()
        for rival, ratios in by_rival(members).items()
        if rival != BEST_PEER
    ]
    if not bars:
        return None
    groups = grouped(bars, lambda bar: bar[0])
    height = 1.3 + 0.15 * (len(bars) + len(groups))
    figure, axes = _figure(f"{way}: the geometric mean, and a tick at the lowest", 7.4, height)
    y, ticks, handles = 0, [], {}
    for members in groups.values():
        ticks.append(y + (len(members) - 1) / 2)
        for _, rival, ratios in members:
            mean = geometric_mean(ratios)
            handles[rival] = axes.barh(y, mean - 1, 0.85, 1, color=COLOURS[rival])
            axes.plot(min(ratios), y, "k|", markersize=6)
            axes.text(max(mean, 1) * 1.03, y, f"{mean:.2f}×", va="center", size=7)
            y += 1
        y += 1
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    _logarithmic(axes.xaxis)
    axes.use_sticky_edges = False
    axes.margins(x=0.12)
    axes.set_yticks(ticks, [printable(group) for group in groups])
    axes.set(ylim=(y - 1, -1), xlabel="times as fast as the rival")
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _against_size(title: str, series: dict[str, list[Row]], joined: bool) -> Figure:
    figure, axes = _figure(title, 4.8, 3)
    for name, rows in series.items():
        rows = sorted(rows, key=lambda row: row.work.bytes)
        x, y = [row.work.bytes for row in rows], list(map(_speed, rows))
        axes.plot(x, y, ".-" if joined else ".", color=COLOURS.get(name), label=name)
    axes.set_xscale("log", base=2)
    axes.xaxis.get_major_locator().set_params(numticks=5)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: size(int(value))))
    axes.set(xlabel="bytes touched", ylabel=_unit(rows), ylim=(0, None))
    figure.legend(loc="outside right center", frameon=False, handlelength=1)
    return figure


def size_charts(rows: Sequence[Row]) -> Iterator[Figure]:
    """For each list of an operator, every entrant; for each family, the best of every ISA."""
    for group, members in operator_groups(rows).items():
        yield _against_size(group, grouped(members, lambda row: row.entrant), joined=False)
    variants = grouped((row for row in rows if row.kernel), lambda row: row.group)
    several = {g: own for g, own in variants.items() if len({r.work.bytes for r in own}) > 1}
    for group, members in (several or variants).items():
        isas = grouped(members, lambda row: row.kernel.isa if row.kernel else "")
        best = {isa: [min(race, key=_seconds) for race in races(own)] for isa, own in isas.items()}
        yield _against_size(f"{group}: the best variant of each ISA", best, joined=True)


def heat_map(group: str, rows: Sequence[Row]) -> Figure:
    """The variants of one family and type, down; their cases, across."""
    cases = races(rows)
    names = list(dict.fromkeys(row.entrant for row in rows))
    speeds = np.full((len(names), len(cases)), np.nan)
    for x, race in enumerate(cases):
        for row in race:
            speeds[names.index(row.entrant), x] = _speed(row)
    best = [leaders(race) for race in cases]
    relative = speeds / np.nanmax(speeds, axis=0)

    labels = [race[0].race.removeprefix(f"{group}/") for race in cases]
    slanted = max(map(len, labels)) > 5 and len(labels) > 1
    width, height = 2.4 + 0.4 * len(cases), 0.8 + 0.6 * slanted + 0.15 * len(names)
    figure, axes = _figure(f"{group}, {_unit(rows)}", width, height)
    edges = (np.arange(count + 1) - 0.5 for count in speeds.shape[::-1])
    axes.pcolormesh(*edges, relative, cmap=colormaps["viridis"], vmin=0, vmax=1)
    for y, x in np.argwhere(~np.isnan(speeds)):
        speed, share = speeds[y, x], relative[y, x]
        axes.text(
            x, y, f"{speed:.{int(speed < 10)}f}", ha="center", va="center", size=7, in_layout=False,
            color="black" if share > 0.6 else "white", weight="bold" if names[y] in best[x] else "normal",
        )  # fmt: skip
    family, _, type = group.partition("/")
    tiles = [name.removeprefix(f"uk_{type}_{family}_").replace("__", " ") for name in names]
    axes.set_yticks(range(len(names)), tiles, size=7)
    slant = {"rotation": 40, "ha": "right"} if slanted else {}
    axes.set_xticks(range(len(cases)), labels, size=7, **slant)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure
