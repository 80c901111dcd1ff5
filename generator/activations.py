"""The activations that an epilogue can apply, as `enum uk_activation` lists them."""

import re

from .variant import TEMPLATES


def _declared() -> list[str]:
    text = re.sub(r"//.*", "", (TEMPLATES / "signatures.h").read_text())
    return re.findall(r"UK_\w+", text.partition("enum uk_activation")[2].partition("}")[0])


# C's names, by their strategy in the activation family and their row in templates/epilogue.j2.
ACTIVATIONS = {
    name.removeprefix("UK_").replace("_", "").lower(): name
    for name in _declared()
    if name != "UK_LINEAR"
}
