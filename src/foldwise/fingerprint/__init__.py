"""Identify data and code by content, so that scores are reused only for the same problem.

Pickled bytes would not do: they name a function without its body, and they differ between
processes for equal objects.
"""

from foldwise.fingerprint.digest import fingerprint
