"""Lays the charts out on one page that loads nothing else."""

from collections.abc import Iterable, Sequence
from html import escape
from io import StringIO
from itertools import starmap
from pathlib import Path
from string import Template

import matplotlib.style
from matplotlib.figure import Figure

from ukern.core.groups import grouped

from ..measuring import Row
from ..ratios import operator_groups, plain_groups
from ..results import context
from ..summary import noise
from ..tables import failures
from . import charts

# Text stays text, and a dollar sign in a model's name starts no formula.
STYLE = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 8}
NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def _inline(figures: Iterable[Figure | None], otherwise: str = "") -> str:
    drawn = []
    for figure in filter(None, figures):
        svg = StringIO()
        figure.savefig(svg, format="svg", metadata=NO_METADATA)
        drawn.append("<svg" + svg.getvalue().partition("<svg")[2])
    return "".join(drawn) or f"<p>{otherwise}</p>"


def page(rows: Sequence[Row], tables: str) -> str:
    timed = [row for row in rows if row.timing]
    variants = grouped((row for row in timed if row.kernel), lambda row: row.group)
    ways = {"Plain calls": plain_groups(timed), "Through plan()": operator_groups(timed)}
    bars = starmap(charts.peer_bars, ways.items())
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    with matplotlib.style.context(["default", STYLE]):
        return template.substitute(
            {name: escape(str(value)) for name, value in context(rows).items()},
            failures="".join(f"<p>{escape(line.plain)}</p>" for line in failures(rows)),
            noise=escape(" ".join(line.plain for line in noise(rows))),
            roofline=_inline([charts.roofline(timed)]),
            peers=_inline(bars, "No peer was timed; --peers adds them."),
            sizes=_inline(charts.size_charts(timed), "Nothing was timed."),
            tiles=_inline(starmap(charts.heat_map, variants.items()), "No variant was timed."),
            tables=escape(tables),
        )
