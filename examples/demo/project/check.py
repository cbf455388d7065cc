import sys

from stats import median

CASES: list[tuple[list[float], float]] = [([3, 1, 2], 2), ([4, 1, 3, 2], 2.5)]

failures = [f"median({given}) is {median(given)}, not {wanted}" for given, wanted in CASES if median(given) != wanted]
print("\n".join(failures) or f"{len(CASES)} cases pass")
sys.exit(bool(failures))
