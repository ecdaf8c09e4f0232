"""The samplers that NumPy lacks."""

from mlarr.numpy_extension.random._samplers import *
