"""Find a stored search, and decide whether its scores still hold."""
