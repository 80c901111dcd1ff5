"""Types of the arguments that several commands take."""

import re
from argparse import ArgumentTypeError

from ukern.core.views import Shape


def whole_number(least: int, text: str) -> int:
    if not text.strip().isdecimal() or int(text) < least:
        raise ArgumentTypeError(f"{text!r} is not a whole number from {least}")
    return int(text)


def whole_numbers(text: str) -> list[int]:
    return list(dict.fromkeys(whole_number(1, part) for part in text.split(",")))


def named_shape(text: str) -> tuple[str, Shape]:
    name, _, sizes = text.rpartition("=")
    return name, tuple(whole_number(0, size) for size in re.split("[x,]", sizes)) if sizes else ()
