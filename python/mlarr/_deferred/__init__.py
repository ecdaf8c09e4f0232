"""Ops on large arrays wait as expressions, so that they fuse and compute only what is read."""
