"""The rows of each fold, and the keywords that go with them."""
