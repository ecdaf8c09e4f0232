"""The ops that NumPy lacks, mostly those of neural networks."""

from mlarr.device import *
from mlarr.numpy_extension import image as image
from mlarr.numpy_extension import random as random
from mlarr.numpy_extension._activations import *
from mlarr.numpy_extension._attention import *
from mlarr.numpy_extension._control_flow import *
from mlarr.numpy_extension._convolution import *
from mlarr.numpy_extension._ctc import *
from mlarr.numpy_extension._deformable import *
from mlarr.numpy_extension._elementwise import *
from mlarr.numpy_extension._files import *
from mlarr.numpy_extension._indexing import *
from mlarr.numpy_extension._interchange import *
from mlarr.numpy_extension._layers import *
from mlarr.numpy_extension._linear_algebra import *
from mlarr.numpy_extension._modes import *
from mlarr.numpy_extension._normalization import *
from mlarr.numpy_extension._poisson import *
from mlarr.numpy_extension._pooling import *
from mlarr.numpy_extension._rnn import *
from mlarr.numpy_extension._roi_pooling import *
from mlarr.numpy_extension._sequences import *
from mlarr.numpy_extension._shapes import *
from mlarr.numpy_extension._softmax import *
from mlarr.numpy_extension._special import *
