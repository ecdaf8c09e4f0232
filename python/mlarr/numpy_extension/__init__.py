"""The ops that NumPy lacks, mostly those of neural networks."""

from mlarr.device import *
from mlarr.numpy_extension import random as random
from mlarr.numpy_extension._activations import *
from mlarr.numpy_extension._files import *
from mlarr.numpy_extension._interchange import *
from mlarr.numpy_extension._layers import *
from mlarr.numpy_extension._modes import *
from mlarr.numpy_extension._poisson import *
from mlarr.numpy_extension._special import *
