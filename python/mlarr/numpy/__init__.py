"""NumPy-style arrays, with MXNet's dtype rules."""

from mlarr.numpy._ndarray import ndarray as ndarray

# isort: split
from mlarr.numpy import random as random
from mlarr.numpy._constants import *
from mlarr.numpy._creation import *
from mlarr.numpy._elementwise import *
from mlarr.numpy._gathering import *
from mlarr.numpy._interchange import *
from mlarr.numpy._joining import *
from mlarr.numpy._products import *
from mlarr.numpy._reductions import *
from mlarr.numpy._shapes import *
