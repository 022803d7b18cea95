"""A search as data: its events, the view that they fold into, and what they speak of."""
