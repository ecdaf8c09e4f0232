"""Deformable convolutions, which are also in `gluon.nn`."""

from mlarr.gluon.nn import DeformableConvolution, ModulatedDeformableConvolution

__all__ = ["DeformableConvolution", "ModulatedDeformableConvolution"]
