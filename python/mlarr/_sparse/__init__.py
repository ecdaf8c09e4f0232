"""Sparse arrays: their formats, their components, and the calls and gradients of ops on them."""
