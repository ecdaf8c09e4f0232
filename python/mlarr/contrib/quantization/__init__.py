"""Turns a trained network into one that computes in 8-bit integers."""

from mlarr.contrib.quantization._entropy import _smooth_distribution

__all__ = ["_smooth_distribution"]
