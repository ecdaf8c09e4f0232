"""Linear algebra. Most functions take a batch of matrices, in the last two axes."""

from mlarr.error import LinAlgError as LinAlgError
from mlarr.numpy.linalg._factorizations import *
from mlarr.numpy.linalg._norms import *
from mlarr.numpy.linalg._products import *
from mlarr.numpy.linalg._solvers import *
