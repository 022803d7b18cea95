"""Tables, summaries and statistics of a search's scores. They do no I/O and use no estimator."""
