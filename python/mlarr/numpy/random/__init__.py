"""Random arrays. `seed` makes them repeatable."""

from mlarr.numpy.random._basic import *
from mlarr.random import seed as seed
