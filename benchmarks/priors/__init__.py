"""Fits on tables that are no benchmark's tasks, and the priors that are learnt from them."""
