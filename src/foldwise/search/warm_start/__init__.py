"""Start from earlier work: the `initial` argument, and other searches of the same problem."""
