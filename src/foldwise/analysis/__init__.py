"""What the scores of a search say, and how far to trust them. No I/O and no estimator."""
