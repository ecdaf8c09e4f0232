"""The implementation of tools/dev. It uses the standard library only."""
