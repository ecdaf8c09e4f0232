"""NumPy-style arrays, with MXNet's dtype rules."""

from mlarr.numpy._ndarray import ndarray as ndarray

# isort: split
from mlarr.numpy import linalg as linalg
from mlarr.numpy import random as random
from mlarr.numpy._applying import *
from mlarr.numpy._bessel import *
from mlarr.numpy._calculus import *
from mlarr.numpy._constants import *
from mlarr.numpy._creation import *
from mlarr.numpy._diagonals import *
from mlarr.numpy._editing import *
from mlarr.numpy._einsum import *
from mlarr.numpy._elementwise import *
from mlarr.numpy._finance import *
from mlarr.numpy._floats import *
from mlarr.numpy._gathering import *
from mlarr.numpy._grids import *
from mlarr.numpy._histograms import *
from mlarr.numpy._index_arrays import *
from mlarr.numpy._interchange import *
from mlarr.numpy._joining import *
from mlarr.numpy._logic import *
from mlarr.numpy._nan_reductions import *
from mlarr.numpy._packing import *
from mlarr.numpy._padding import *
from mlarr.numpy._polynomials import *
from mlarr.numpy._printing import *
from mlarr.numpy._products import *
from mlarr.numpy._quantiles import *
from mlarr.numpy._rearranging import *
from mlarr.numpy._reductions import *
from mlarr.numpy._sets import *
from mlarr.numpy._shapes import *
from mlarr.numpy._sorting import *
from mlarr.numpy._splitting import *
from mlarr.numpy._statistics import *
from mlarr.numpy._text import *
from mlarr.numpy._types import *
from mlarr.numpy.linalg import matrix_transpose as matrix_transpose
from mlarr.numpy.linalg import vecdot as vecdot
