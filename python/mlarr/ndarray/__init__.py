"""MXNet's first array API: the dense `NDArray`, with its operators and ways to make one."""

from mlarr.ndarray import random as random
from mlarr.ndarray._creation import *
from mlarr.ndarray.ndarray import NDArray as NDArray
from mlarr.numpy_extension import waitall as waitall
