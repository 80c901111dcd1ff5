"""Single figures of ukern and its peers, and their table."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.table import Table

from .measuring import OWN
from .tables import duration, table


class Figure(NamedTuple):
    name: str
    values: dict[str, float]  # by entrant; less is better
    is_error: bool = False  # else the values are seconds
    base: str = ""  # an earlier figure, with nothing changing, to hold this one against


def figure_table(title: str, figures: Sequence[Figure]) -> Table:
    peers = list(dict.fromkeys(name for f in figures for name in f.values if name != OWN))
    own = {figure.name: figure.values[OWN] for figure in figures}
    unchanged = ["of unchanged"] * any(figure.base for figure in figures)
    made = table(title, "", OWN, *peers, *(f"× {peer}" for peer in peers), *unchanged)
    for name, values, is_error, base in figures:
        shown = "{:.2e}".format if is_error else duration
        cells = [shown(values[entrant]) if entrant in values else "" for entrant in (OWN, *peers)]
        cells += [
            f"{values[p] / own[name]:.2f}" if values.get(p) and own[name] else "" for p in peers
        ]
        made.add_row(name, *cells, *([f"{own[name] / own[base]:.2f}"] if base else []))
    return made
