"""The page of charts that `ukern bench --html` writes. It needs the `plots` extra."""
