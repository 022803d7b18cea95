"""One module for each benchmark. The runner calls its `main`."""
