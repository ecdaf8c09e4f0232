"""Losses. Each gives one number for each sample of a batch."""

from mlarr.gluon.loss._base import *
from mlarr.gluon.loss._classification import *
from mlarr.gluon.loss._regression import *
from mlarr.gluon.loss._similarity import *
