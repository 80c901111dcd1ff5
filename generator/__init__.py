"""Build-time rendering of the kernel templates into C sources and X-macro lists."""
