"""Small networks whose curves are recorded once, and searches that are replayed on them."""
