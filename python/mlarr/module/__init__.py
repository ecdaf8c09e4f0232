"""MXNet 1.x's way to predict and train with a symbol."""

from mlarr.module._loops import BaseModule
from mlarr.module._module import Module

__all__ = ["BaseModule", "Module"]
