"""Hands variants to a C programmer. The hand-written C that makes them whole operations is in c/."""
