"""Score a fitted model."""
