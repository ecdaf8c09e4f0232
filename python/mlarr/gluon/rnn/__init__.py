"""Recurrent networks: cells that take one step, and layers that take whole sequences."""

from mlarr.gluon.rnn._convolutional import *
from mlarr.gluon.rnn._fused import *
from mlarr.gluon.rnn.rnn_cell import *
