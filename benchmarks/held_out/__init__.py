"""How soon a tuner has a good model, judged on held-out rows of medium and large tables."""
