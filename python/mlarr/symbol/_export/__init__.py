"""Turns a function on arrays into a symbol: traces it, and translates the trace's ops."""
