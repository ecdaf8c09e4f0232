"""Random arrays. `seed` makes them repeatable.

Parameters are numbers or arrays, and broadcast to `size`. Without a size, the result has the shape
of `out`, or else that of the parameters. Draws of floats have gradients for their parameters.
"""

from mlarr.numpy.random._continuous import *
from mlarr.numpy.random._counts import *
from mlarr.numpy.random._gamma import *
from mlarr.numpy.random._multivariate import *
from mlarr.numpy.random._orders import *
from mlarr.random import seed as seed
