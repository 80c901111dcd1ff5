"""What a caller allows in the arithmetic of products and convolutions."""

from typing import NamedTuple

ALGORITHMS = ("auto", "direct", "winograd")
PRECISIONS = ("float32", "bfloat16", "int8")


def one_of(value: object, name: str, options: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in options:
        listed = ", ".join(f'"{option}"' for option in options)
        raise ValueError(f"{name} must be one of {listed}, not {value!r}")
    return value


class Method(NamedTuple):
    algorithm: str = "auto"
    precision: str = "float32"  # operands may be rounded to it, where that is faster

    @property
    def may_round(self) -> bool:
        return self.precision == "bfloat16"

    @property
    def may_quantise(self) -> bool:
        """Whether what multiplies block weights may be rounded to int8, a block at a time."""
        return self.precision == "int8"

    @classmethod
    def checked(cls, algorithm: object, precision: object) -> "Method":
        return cls(
            one_of(algorithm, "algorithm", ALGORITHMS), one_of(precision, "precision", PRECISIONS)
        )


DEFAULT_METHOD = Method()
