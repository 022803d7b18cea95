"""Running a search: options, budgets, the order of results, earlier work and the loop."""
