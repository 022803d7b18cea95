"""Format numbers and user-supplied text for display."""

import math
import sys


def printable(text: str) -> str:
    """Return the text on one line, with control characters escaped so no terminal obeys them."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def print_line(text: str) -> None:
    """Print text, with escapes for any characters that the output's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def first_line(error: str) -> str:
    return error.partition("\n")[0][:300]


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def rounded(mean: float, error: float) -> str:
    """Format a mean to the second digit of its standard error, or to six digits without one."""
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
