"""A `ReportCallback` for each training framework. Each module imports its own framework."""
