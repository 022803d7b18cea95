"""Start from earlier work: that in `initial`, and other searches of the same problem."""
