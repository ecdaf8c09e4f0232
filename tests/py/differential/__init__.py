"""Random programs, run in each of mlarr's modes and compared with NumPy. See docs/testing.md."""
