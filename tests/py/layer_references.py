"""The layers of npx in plain NumPy and SciPy, mostly one element at a time."""

import math
from fractions import Fraction

import numpy
from scipy import ndimage, signal, special


def in_any_layout(reference, operands):
    """Lets a channels-first reference take its first `operands` with channels last."""

    def wrapped(*args, layout="", **kwargs):
        if not layout.endswith("C"):
            return reference(*args, **kwargs)
        moved = [numpy.moveaxis(each, -1, 1) for each in args[:operands]]
        return numpy.moveaxis(reference(*moved, *args[operands:], **kwargs), 1, -1)

    return wrapped


def per_channel(vector, ndim, axis=1):
    return numpy.reshape(vector, (-1,) + (1,) * (ndim - axis % ndim - 1))


def spread(array, steps):
    """With `step - 1` zeros between its elements."""
    steps = numpy.broadcast_to(steps, array.ndim)
    result = numpy.zeros((numpy.array(array.shape) - 1) * steps + 1)
    result[tuple(slice(None, None, step) for step in steps)] = array
    return result


def convolution(x, w, bias=0, stride=1, dilate=1, pad=0, num_group=1, **_):
    rank = x.ndim - 2
    x = numpy.pad(x, [(0, 0)] * 2 + [(p, p) for p in numpy.broadcast_to(pad, rank)])
    kept = tuple(slice(None, None, step) for step in numpy.broadcast_to(stride, rank))

    def response(image, number):
        planes = numpy.split(image, num_group)[number * num_group // len(w)]
        pairs = zip(planes, w[number], strict=True)
        return sum(signal.correlate(p, spread(k, dilate), "valid", "direct") for p, k in pairs)

    result = numpy.array([[response(image, f)[kept] for f in range(len(w))] for image in x])
    return result + per_channel(bias, x.ndim)


def deconvolution(x, w, bias=0, stride=1, dilate=1, pad=0, adj=0, num_group=1, target_shape=()):
    def response(image, group, number):
        pairs = zip(*(numpy.split(a, num_group)[group] for a in (image, w[:, number])), strict=True)
        full = sum(
            signal.convolve(spread(p, stride), spread(k, dilate), "full", "direct")
            for p, k in pairs
        )
        excess = numpy.subtract(full.shape, target_shape or full.shape)
        pads, extras = ((excess + 1) // 2, excess % 2) if target_shape else (pad, adj)
        full = numpy.pad(full, [(0, n) for n in numpy.broadcast_to(extras, full.ndim)])
        return full[tuple(slice(p, -p or None) for p in numpy.broadcast_to(pads, full.ndim))]

    filters = list(numpy.ndindex(num_group, w.shape[1]))
    result = numpy.array([[response(image, *each) for each in filters] for image in x])
    return result + per_channel(bias, x.ndim)


def pooling(x, kernel=None, stride=1, pad=0, pool_type="max", **options):
    sizes, convention = numpy.array(x.shape[2:]), options.get("pooling_convention", "valid")
    kernel = sizes if options.get("global_pool") else numpy.array(kernel)
    steps = (sizes + 2 * numpy.array(pad) - kernel) / stride + 1
    counts = {"valid": numpy.floor(steps), "full": numpy.ceil(steps)}
    counts = counts.get(convention, numpy.ceil(sizes / stride)).astype(int)
    result = numpy.zeros((*x.shape[:2], *counts), "float64" if pool_type == "avg" else x.dtype)
    for place in numpy.ndindex(*counts):
        start = numpy.multiply(place, stride) - pad
        window = x[:, :, *map(slice, numpy.maximum(start, 0), start + kernel)]
        window = window.reshape(*x.shape[:2], -1)
        if pool_type == "max":
            value = window.max(-1) if window.size else -numpy.inf
        elif pool_type == "lp":
            total = (window ** options["p_value"]).sum(-1)
            value = numpy.sign(total) * abs(total) ** (1 / options["p_value"])
        else:
            value = window.sum(-1)
        if pool_type == "avg":
            padded = (numpy.minimum(start + kernel, sizes + pad) - start).prod()
            value = value / max(
                padded if options.get("count_include_pad", 1) else window.shape[2], 1
            )
        result[:, :, *place] = value
    return result


def roi_pooling(x, rois, pooled_size, spatial_scale):
    def extent(first, last, number, bins):
        size = Fraction(max(last - first + 1, 1), bins)
        ends = math.floor(number * size), math.ceil((number + 1) * size)
        return slice(*(max(first + end, 0) for end in ends))

    result = numpy.zeros((len(rois), x.shape[1], *pooled_size))
    for region, i, j in numpy.ndindex(len(rois), *pooled_size):
        image, corners = int(rois[region, 0]), rois[region, 1:] * spatial_scale
        left, top, right, bottom = (int(c + math.copysign(0.5, c)) for c in corners)
        rows, columns = (
            extent(top, bottom, i, pooled_size[0]),
            extent(left, right, j, pooled_size[1]),
        )
        if 0 <= image < len(x) and (cell := x[image, :, rows, columns]).size:
            result[region, :, i, j] = cell.max((1, 2))
    return result


def deformable(x, offset, mask, w, bias=0, stride=1, dilate=1, pad=0, **groups):
    batch, channels, *sizes = x.shape
    grid = (batch, groups.get("num_deformable_group", 1), *w.shape[2:])
    counts = offset.shape[2:]
    offset = offset.reshape(*grid, 2, *counts)
    starts = numpy.moveaxis(numpy.indices(counts), 0, -1) * stride - numpy.array(pad)
    samples = numpy.zeros((batch, channels, *w.shape[2:], *counts))
    for n, c, *tap in numpy.ndindex(samples.shape[:4]):
        at = (n, c * grid[1] // channels, *tap)
        places = numpy.moveaxis(starts + numpy.multiply(tap, dilate), -1, 0) + offset[at]
        if mask is None:
            factor = ((places >= 0) & (places < numpy.reshape(sizes, (2, 1, 1)))).all(0)
        else:
            factor = mask.reshape(*grid, *counts)[at]
        mode = "nearest" if mask is None else "grid-constant"
        samples[n, c, *tap] = factor * ndimage.map_coordinates(x[n, c], places, order=1, mode=mode)
    count = groups.get("num_group", 1)
    pairs = zip(numpy.split(samples, count, 1), numpy.split(w, count), strict=True)
    parts = [numpy.einsum("ncijhw,fcij->nfhw", *pair) for pair in pairs]
    return numpy.concatenate(parts, 1) + per_channel(bias, 4)


def standardized(x, axes, eps):
    mean, spread = x.mean(axes, keepdims=True), numpy.sqrt(x.var(axes, keepdims=True) + eps)
    return (x - mean) / spread, mean, spread


def scaled(x, gamma, beta, axis=1):
    return x * per_channel(gamma, x.ndim, axis) + per_channel(beta, x.ndim, axis)


def batch_norm(x, gamma, beta, mean, variance, eps=1e-3, fix_gamma=True, axis=1):
    """Outside training."""
    factor = (1 if fix_gamma else gamma) / numpy.sqrt(variance + eps)
    return scaled(x, factor, beta - mean * factor, axis)


def layer_norm(x, gamma, beta, axis=-1, eps=1e-5, output_mean_var=False):
    result, *moments = standardized(x, axis, eps)
    return [scaled(result, gamma, beta, axis), *moments][: 3 if output_mean_var else 1]


def group_norm(x, gamma, beta, num_groups=1, eps=1e-3, output_mean_var=False):
    result, mean, spread = standardized(x.reshape(len(x), num_groups, -1), 2, eps)
    results = [scaled(result.reshape(x.shape), gamma, beta), mean[..., 0], spread[..., 0]]
    return results[: 3 if output_mean_var else 1]


def masked(function, fill):
    def reference(x, mask, axis=-1, temperature=1.0):
        return numpy.where(
            mask, function(numpy.where(mask, x / temperature, -numpy.inf), axis), fill
        )

    return reference


def up_to_length(function):
    def reference(x, axis=-1, length=None, temperature=1.0, **_):
        if length is None:
            return function(x / temperature, axis) if x.size else x
        kept = numpy.indices(x.shape)[axis] < numpy.expand_dims(length, axis)
        return masked(function, 0)(x, kept, axis, temperature)

    return reference


def activation(x, act_type="relu"):
    softplus = numpy.logaddexp(x, 0)
    return {
        "relu": numpy.maximum(x, 0),
        "sigmoid": special.expit(x),
        "tanh": numpy.tanh(x),
        "softrelu": softplus,
        "softsign": x / (1 + abs(x)),
        "log_sigmoid": special.log_expit(x),
        "mish": x * numpy.tanh(softplus),
    }[act_type]


def leaky_relu(x, gamma=0, act_type="leaky", slope=0.25):
    if act_type == "gelu":
        return x * special.ndtr(x)
    if act_type == "gelu_tanh":
        return x / 2 * (1 + numpy.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    if act_type == "selu":
        return 1.05070098735548 * leaky_relu(x, act_type="elu", slope=1.67326324235438)
    if act_type == "prelu":
        slope = per_channel(gamma, x.ndim) if gamma.ndim == 1 else gamma
    if act_type == "rrelu":
        slope = (0.125 + 0.334) / 2
    return numpy.where(x > 0, x, slope * (numpy.expm1(x) if act_type == "elu" else x))


def smooth_l1(x, scalar=1.0):
    return special.huber(scalar**-2, x) * scalar**2


def heads_of(projections, heads, parts):
    """(part, length, batch, head, width)"""
    return numpy.moveaxis(projections.reshape(*projections.shape[:2], heads, parts, -1), 3, 0)


def scores(queries, keys):
    products = numpy.einsum("qbhw,kbhw->bhqk", queries, keys) / math.sqrt(keys.shape[-1])
    return products.reshape(-1, len(queries), len(keys))


def weighed(values, attention):
    attention = attention.reshape(*values.shape[1:3], *attention.shape[1:])
    sums = numpy.einsum("bhqk,kbhw->qbhw", attention, values)
    return sums.reshape(*sums.shape[:2], -1)
