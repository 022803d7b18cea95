"""The entry points for any function: `minimize`, `maximize` and `Tuner`."""
