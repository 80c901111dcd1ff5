"""Text from a user's file, made safe to show."""


def printable(text: str) -> str:
    """With its control characters spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
