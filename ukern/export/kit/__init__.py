"""Exported variants, with whole operations on top. Tables give those the planners' choices."""
