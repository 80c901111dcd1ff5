"""Holds the vocabularies and the templates to the list of steps."""

import re

from ..isa import Isa
from ..tables import Refused
from . import steps

_COMMENT = re.compile(r"//.*")
_DEFINITION = re.compile(r"^(?:UK_(?:IN|OUT)LINE [^(]*?|#define )(\w+)(?=\(| \d)", re.MULTILINE)
_CALL = re.compile(r"\b\w++(?=\()")
_LIKE_A_STEP = re.compile(r"(v[ifd]|vdot|vtable|row\d+)_")


def defined(source: str) -> set[str]:
    return set(_DEFINITION.findall(source))


def called(source: str) -> set[str]:
    return set(_CALL.findall(_COMMENT.sub("", source)))


class Contract:
    """What one ISA's record promises, once its rendered vocabulary is seen to have it all."""

    def __init__(self, isa: Isa, header: str) -> None:
        self._isa, self._listed = isa, {step.name: step for step in steps()}
        self._promised = {name for name, step in self._listed.items() if step.needs.holds(isa)}
        self._known = defined(header) | self._listed.keys()
        self._seen: set[str] = set()
        if missing := sorted(self._promised - defined(header)):
            named = ", ".join(f"{name} (for {self._listed[name].needs.text})" for name in missing)
            raise Refused(f"templates/isa/{isa.vocabulary}.h.j2 lacks, on {isa.name}: {named}")

    def check(self, template: str, source: str) -> None:
        """A vocabulary's own helpers are not for templates, since the next ISA need not have them."""
        lines = set(source.splitlines()) - self._seen  # most recur from tile to tile
        self._seen |= lines
        for name in sorted(called("\n".join(lines)) - self._promised):
            if step := self._listed.get(name):
                reason = f"which is for {step.needs.text}, on {self._isa.name}"
            elif name in self._known or _LIKE_A_STEP.match(name):
                reason = "which generator/vocabulary/ does not list"
            else:
                continue
            raise Refused(f"templates/{template} uses {name}, {reason}")
