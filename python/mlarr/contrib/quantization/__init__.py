"""Turns a trained network into one that computes in 8-bit integers."""

from mlarr.contrib.quantization._calibration import CalibrationCollector
from mlarr.contrib.quantization._entropy import _smooth_distribution
from mlarr.contrib.quantization._networks import quantize_model, quantize_net

__all__ = ["CalibrationCollector", "_smooth_distribution", "quantize_model", "quantize_net"]
