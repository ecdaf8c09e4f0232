"""A convolution with its two gradients: what is expected, and what mlarr gives."""

import numpy

from mlarr import autograd, np


def reference(x, w, head=None, stride=1, dilate=1, pad=0):
    """The result, and with `head` the gradients, one tap at a time in float64."""
    rank = x.ndim - 2
    stride, dilate, pad = (numpy.broadcast_to(each, rank) for each in (stride, dilate, pad))
    padded = numpy.pad(x.astype("float64"), [(0, 0), (0, 0), *zip(pad, pad, strict=True)])
    counts = (padded.shape[2:] - (numpy.array(w.shape[2:]) - 1) * dilate - 1) // stride + 1
    y = numpy.zeros((len(x), len(w), *counts))
    dx, dw = numpy.zeros_like(padded), numpy.zeros(w.shape)
    summed = [0, *range(2, x.ndim)]
    for tap in numpy.ndindex(w.shape[2:]):
        first = tap * dilate
        window = (..., *map(slice, first, first + (counts - 1) * stride + 1, stride))
        y += numpy.einsum("nc...,fc->nf...", padded[window], w[..., *tap])
        if head is not None:
            dx[window] += numpy.einsum("nf...,fc->nc...", head, w[..., *tap].astype("float64"))
            dw[..., *tap] = numpy.tensordot(head, padded[window], (summed, summed))
    return y, dx[..., *map(slice, pad, pad + x.shape[2:])], dw


def result_and_gradients(function, x, w, head):
    x, w = np.array(x, dtype=x.dtype), np.array(w, dtype=w.dtype)
    x.attach_grad()
    w.attach_grad()
    with autograd.record():
        y = function(x, w)
    y.backward(np.array(head, dtype=head.dtype))
    return y, x.grad, w.grad
