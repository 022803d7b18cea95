"""A search as data: its events, the view that is built from them, and the types they use."""
