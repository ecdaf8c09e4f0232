"""Cells that are also in `gluon.rnn`."""

from mlarr.gluon.rnn import LSTMPCell as LSTMPCell
from mlarr.gluon.rnn import VariationalDropoutCell as VariationalDropoutCell
from mlarr.gluon.rnn import dynamic_unroll as dynamic_unroll
from mlarr.gluon.rnn import rnn_cell as rnn_cell
from mlarr.gluon.rnn._convolutional import *
