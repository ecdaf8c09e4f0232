"""Figures of a model's quality, gathered batch by batch."""

from mlarr.gluon.metric._base import *
from mlarr.gluon.metric._classification import *
from mlarr.gluon.metric._confusion import *
from mlarr.gluon.metric._creation import *
from mlarr.gluon.metric._regression import *
