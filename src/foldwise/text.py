"""Numbers and users' words, as they are shown."""

import math


def printable(text: str) -> str:
    """On one line, with each control character escaped, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def rounded(mean: float, error: float) -> str:
    """A mean, to the second digit of its standard error. Without one, it gets six digits."""
    if not 1e-5 * abs(mean) < error < math.inf:
        return f"{mean + 0.0:.6g}"
    decimals = 1 - math.floor(math.log10(error))
    if not -4 <= decimals <= 8:
        return f"{mean:.{max(decimals + math.floor(math.log10(max(abs(mean), error))), 1)}e}"
    return f"{round(mean, decimals) + 0.0:.{max(decimals, 0)}f}"


def with_error(mean: float, error: float) -> str:
    if math.isnan(error):
        return rounded(mean, error)
    is_tiny = error <= 1e-5 * abs(mean)
    return f"{rounded(mean, error)} ± {f'{error:.2g}' if is_tiny else rounded(error, error)}"
