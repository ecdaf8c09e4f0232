"""Datasets, the order in which their samples are taken, and batches of them."""

from mlarr.gluon.data import batchify as batchify
from mlarr.gluon.data import vision as vision
from mlarr.gluon.data.dataloader import *
from mlarr.gluon.data.dataset import *
from mlarr.gluon.data.sampler import *
