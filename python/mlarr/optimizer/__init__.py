"""Rules that update parameters from their gradients."""

from mlarr.optimizer._base import Optimizer, create, register
from mlarr.optimizer._rules import SGD, Adam

__all__ = ["SGD", "Adam", "Optimizer", "create", "register"]
