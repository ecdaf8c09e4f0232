"""The cells on vectors, and those that are made of other cells."""

from mlarr.gluon.rnn._cell import *
from mlarr.gluon.rnn._compound import *
from mlarr.gluon.rnn._dense import *
from mlarr.gluon.rnn._modifiers import *
