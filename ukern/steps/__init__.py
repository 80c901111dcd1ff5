"""One planner for each driver: they turn views of arrays into the steps of a program."""
