import re

SECONDS = {"h": 3600, "m": 60, "s": 1}


def parse(text: str) -> int:
    """The seconds in a text such as `1h30m`."""
    return sum(int(count) * SECONDS[unit] for count, unit in re.findall(r"(\d)([hms])", text))
