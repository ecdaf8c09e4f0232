"""Datasets of images, and transforms for them."""

from mlarr.gluon.data.vision import transforms as transforms
from mlarr.gluon.data.vision.datasets import *
