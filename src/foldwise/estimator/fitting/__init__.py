"""Fit one candidate on one fold."""
