"""Losses. Each gives one number for each sample of a batch."""

from mlarr.gluon.loss._base import *
from mlarr.gluon.loss._classification import *
from mlarr.gluon.loss._for_subclasses import _apply_weighting as _apply_weighting
from mlarr.gluon.loss._for_subclasses import _reshape_like as _reshape_like
from mlarr.gluon.loss._regression import *
from mlarr.gluon.loss._similarity import *
