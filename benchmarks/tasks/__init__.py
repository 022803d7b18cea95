"""The tables, models, spaces and functions that the benchmarks tune."""
