"""The public operators: argument checks, then calls to the planners."""
