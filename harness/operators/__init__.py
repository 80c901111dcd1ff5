"""The cases, draws and references of products, convolutions and networks, and the sweeps of the rest."""
