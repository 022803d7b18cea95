"""Build a candidate's model, and fit the steps before its last."""
