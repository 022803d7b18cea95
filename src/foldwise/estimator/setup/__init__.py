"""What `SearchCV` checks and works out before its first fit."""
