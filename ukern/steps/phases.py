"""The names under which a profile shows the four phases of the product's driver."""

Phases = tuple[str, str, str, str]  # staging A, staging B, multiplying, and writing C

PRODUCT: Phases = ("left transform", "right transform", "multiplication", "output transform")
INPUT, KERNEL, MULTIPLICATION, OUTPUT = CONVOLUTION = (
    "input transform", "kernel transform", "multiplication", "output transform",
)  # fmt: skip
