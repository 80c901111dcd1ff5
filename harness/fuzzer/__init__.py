"""Hypothesis against every variant and operator, with the kernels in a process that may die."""
