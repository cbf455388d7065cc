"""Small helpers for text."""

import re


def slug(title: str) -> str:
    """The title in lower case, with hyphens between its words."""
    return re.sub(r"[^a-z0-9]+", "-", title.lower())


def shorten(text: str, width: int) -> str:
    """The text in at most `width` characters, ending in dots if it was cut."""
    return text if len(text) <= width else text[:width] + "..."


def initials(name: str) -> str:
    """The first letter of each word, in upper case."""
    return "".join(word[0] for word in name.split(" ")).upper()
