"""Searches under limits on outcomes, and for several objectives."""
