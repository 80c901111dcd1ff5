"""The one error that says what ukern cannot run, in a line for each type."""

from collections import Counter

from ...core.text import printable

MOST_TYPES, NAME_LENGTH, REASON_LENGTH = 30, 60, 200

_KINDS = {
    "control flow is not supported": "Loop Scan SequenceMap",
    "recurrent layers are not supported": "GRU LSTM RNN",
    "its result's shape depends on data, which is not supported": (
        "Compress NonMaxSuppression NonZero Unique"
    ),
}
REASONS = {type: reason for reason, types in _KINDS.items() for type in types.split()}


def _cut(text: str, most: int) -> str:
    text = printable(text[: most + 1])
    return text if len(text) <= most else text[: most - 3] + "..."


class Refusals:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, tuple[str, str]] = {}

    def add(self, type: str, name: str, error: Exception) -> None:
        self.counts[type] += 1
        # After the arrow, onnx repeats the node.
        self.examples.setdefault(type, (str(name), str(error).split("==>")[0].strip()))

    def _line(self, type: str) -> str:
        (name, reason), count = self.examples[type], self.counts[type]
        who = f"{count}{', such as' if count > 1 else ':'} '{_cut(name, NAME_LENGTH)}'"
        return f"{_cut(type, NAME_LENGTH)}: {_cut(reason, REASON_LENGTH)} ({who})"

    def check(self) -> None:
        if types := list(self.counts):
            lines = [self._line(type) for type in types[:MOST_TYPES]]
            if rest := types[MOST_TYPES:]:
                lines.append(f"and {len(rest)} more types: {_cut(', '.join(rest), REASON_LENGTH)}")
            raise ValueError("\n  ".join(["ukern cannot run this model:", *lines]))
