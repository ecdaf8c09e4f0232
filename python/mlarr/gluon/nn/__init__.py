"""Layers."""

from mlarr.gluon.block import Block, HybridBlock
from mlarr.gluon.nn._basic import Activation, Dense, Flatten
from mlarr.gluon.nn._containers import HybridSequential, Sequential

__all__ = [
    "Activation",
    "Block",
    "Dense",
    "Flatten",
    "HybridBlock",
    "HybridSequential",
    "Sequential",
]
