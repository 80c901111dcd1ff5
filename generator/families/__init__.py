"""One module per kernel family, each with `variants(wide)`. The generator finds them by itself."""
