"""The layers and activations of neural networks."""

import layer_references as ref
import numpy
from scipy import special as scipy_special

from op_table.rows import OpCase, between, call, given, positive, special, values

F32 = ("float32",)

CONVOLUTIONS = [
    call(
        values(2, 4, 7, 11), values(6, 2, 3, 2), values(6), stride=(2, 1), pad=(1, 2), num_group=2
    ),
    call(values(2, 3, 21), values(6, 1, 3), dilate=2, stride=2, pad=1, num_group=3),
    call(values(1, 2, 4, 5, 4), values(3, 2, 2, 3, 1), dilate=(2, 1, 1), kernel=(2, 3, 1)),
    call(values(2, 5, 19, 3), values(4, 1, 1, 3), values(4), layout="NHWC", num_filter=4),
]
DECONVOLUTIONS = [
    call(
        *(values(2, 4, 3, 10), values(4, 3, 3, 2), values(6)),
        **{"stride": (3, 1), "pad": (1, 0), "adj": (2, 0), "dilate": (1, 2), "num_group": 2},
    ),
    call(values(2, 5, 2), values(2, 3, 3), stride=2, target_shape=(8,), layout="NWC"),
    call(values(1, 2, 2, 3, 2), values(2, 1, 2, 2, 2), stride=2, num_group=2),
]
FULL = {"pooling_convention": "full"}
POOLINGS = [
    call(values(2, 3, 7, 20), (3, 2), stride=2, pad=(1, 0), **FULL),
    call(values(2, 3, 8), (3,), stride=2, pad=1, pool_type="avg", **FULL),
    call(values(2, 6, 2), (2,), pool_type="lp", p_value=3, layout="NWC"),
    call(values(2, 2, 5, 4), (2, 3), pad=1, pool_type="avg", count_include_pad=False),
    call(values(2, 3, 8), (2,), stride=2, pool_type="avg"),
    call(values(1, 2, 4, 4, 5), (2, 2, 3), stride=2, pool_type="sum"),
    call(values(2, 3, 7), (4,), stride=2, pooling_convention="same"),
    # The last window lies wholly in the padding.
    *(call(values(2, 3, 7), (2,), 2, 1, pool_type=kind, **FULL) for kind in ("max", "avg")),
    *(
        call(values(2, 3, 4, 5), pool_type=kind, p_value=2, global_pool=True)
        for kind in ("max", "avg", "sum", "lp")
    ),
    call(given([[[1, numpy.nan, 2, -numpy.inf, -numpy.inf]] * 2] * 2), (2,)),
]
# Inside, partly outside, upside down, of no image, and with ties for the rounding.
REGIONS = numpy.array(
    [[1, 2, 0, 15, 11], [0, -6, 3, 40, 9], [1, 9, 9, 2, 2], [-1, 0, 0, 9, 9], [0, -1, 1, 5, 3]],
    "float32",
)
DEFORMED = {"stride": (1, 2), "dilate": (2, 1), "pad": 1, "num_group": 2, "num_deformable_group": 2}
OFFSETS = values(2, 24, 4, 3)
MASK = numpy.array([[1, 0, 1, 1], [0, 0, 0, 0], [1, 1, 1, 1]], bool)
LENGTHS = numpy.array([2, 0, 9], "int32")
STATISTICS = (numpy.array([0.5, -1, 0], "float32"), numpy.array([3, 0.75, 15], "float32") + 0.75)
ACTIVATIONS = ("mish", "log_sigmoid", "softrelu", "relu", "sigmoid", "tanh", "softsign")
RECTIFIERS = ("elu", "gelu", "gelu_tanh", "selu", "leaky", "rrelu")

convolution = ref.in_any_layout(ref.convolution, 2)
deconvolution = ref.in_any_layout(ref.deconvolution, 2)
pooling = ref.in_any_layout(ref.pooling, 1)

CASES = [
    OpCase("npx.convolution", convolution, CONVOLUTIONS[:1], ("float32", "float16"), grad_order=2),
    OpCase("npx.convolution", convolution, CONVOLUTIONS[1:], F32),
    OpCase("npx.deconvolution", deconvolution, DECONVOLUTIONS, F32),
    OpCase("npx.pooling", pooling, POOLINGS, F32, deep_calls=3),
    OpCase(
        "npx.pooling",
        pooling,
        [call(values(2, 3, 9), (3,), pad=1, pool_type=kind) for kind in ("max", "sum")],
        ("int32", "uint8"),
        grad_order=0,
    ),
    OpCase(
        "npx.roi_pooling", ref.roi_pooling, [call(values(2, 3, 6, 9), REGIONS, (2, 3), 0.5)], F32
    ),
    OpCase(
        "npx.deformable_convolution",
        lambda x, offset, *args, **kwargs: ref.deformable(x, offset, None, *args, **kwargs),
        [call(values(2, 4, 4, 5), OFFSETS, values(6, 2, 2, 3), values(6), **DEFORMED)],
        F32,
    ),
    OpCase(
        "npx.modulated_deformable_convolution",
        ref.deformable,
        [call(values(2, 4, 4, 5), OFFSETS, values(2, 12, 4, 3), values(6, 2, 2, 3), **DEFORMED)],
        F32,
    ),
    OpCase(
        "npx.batch_norm",
        ref.batch_norm,
        [
            call(values(2, 3, 4), values(3), values(3), *STATISTICS, eps=0.25, fix_gamma=False),
            call(values(4, 3), values(3), values(3), *STATISTICS, axis=-1),
        ],
        F32,
    ),
    OpCase(
        "npx.layer_norm",
        ref.layer_norm,
        [
            call(values(3, 5, 2), values(5), values(5), axis=1, output_mean_var=True),
            call(values(3, 19), values(19), values(19), eps=0.5),
            call(values(0, 2), values(2), values(2), eps=0.5),
        ],
        ("float32", "float16"),
        grad_order=2,
    ),
    OpCase(
        "npx.group_norm",
        ref.group_norm,
        [call(values(2, 6, 5), values(6), values(6), num_groups=2, output_mean_var=True)],
        F32,
    ),
    OpCase(
        "npx.instance_norm",
        lambda x, gamma, beta: ref.group_norm(x, gamma, beta, len(gamma)),
        [call(values(2, 3, 4, 5), values(3), values(3))],
        F32,
    ),
    OpCase(
        "npx.fully_connected",
        lambda x, w, b=0, flatten=True, **_: (x.reshape(len(x), -1) if flatten else x) @ w.T + b,
        [
            call(values(2, 3, 4), values(5, 12), values(5), num_hidden=5, no_bias=False),
            call(values(2, 3, 4), values(5, 4), flatten=False),
        ],
        F32,
    ),
    OpCase(
        "npx.embedding",
        lambda indices, w, *_: w[indices.astype(int).clip(0, len(w) - 1)],
        [
            call(numpy.array([[3, 0, 3], [-2, 9, 1]], "int32"), values(5, 4), 5),
            call(numpy.array(1.9, "float32"), values(5, 4), 5, 4),
        ],
        F32,
    ),
    *(
        OpCase(
            f"npx.{function.__name__}",
            ref.up_to_length(function),
            [
                call(values(3, 4), length=LENGTHS, use_length=True, temperature=0.5),
                call(between(900, 1000, 4, 3), axis=0),
                call(values(3, 0)),
            ],
            F32,
            grad_order=2,
        )
        for function in (scipy_special.softmax, scipy_special.log_softmax)
    ),
    OpCase(
        "npx.masked_softmax",
        ref.masked(scipy_special.softmax, 0),
        [call(values(2, 3, 4), MASK), call(values(3, 4), MASK.astype("int32"), 0, 2.0)],
        F32,
    ),
    OpCase(
        "npx.masked_log_softmax",
        ref.masked(scipy_special.log_softmax, -numpy.inf),
        [call(values(3, 4), numpy.array(True)), call(values(3, 4), MASK, temperature=2.0)],
        F32,
    ),
    OpCase(
        "npx.activation",
        ref.activation,
        [call(x, kind) for x in (between(-30, 30, 9), special()) for kind in ACTIVATIONS],
        F32,
        deep_calls=3,
    ),
    *(
        OpCase(
            f"npx.{kind}",
            lambda x, kind=kind: ref.activation(x, kind),
            [call(values(2, 3)), call(special())],
            F32,
        )
        for kind in ("relu", "sigmoid", "softsign")
    ),
    OpCase(
        "npx.leaky_relu",
        ref.leaky_relu,
        [
            call(values(2, 3, 4), values(3), "prelu"),
            *(call(x, act_type=kind) for x in (values(9), special()) for kind in RECTIFIERS),
            call(values(2, 3), positive(2, 1), "prelu"),
            call(values(), slope=2.0),
        ],
        F32,
        deep_calls=3,
    ),
    OpCase("npx.smooth_l1", ref.smooth_l1, [call(values(9), 0.9), call(special())], F32),
    OpCase("npx.erf", scipy_special.erf, [call(values(2, 3)), call(special())], F32),
    OpCase(
        "npx.interleaved_matmul_selfatt_qk",
        lambda x, heads: ref.scores(*ref.heads_of(x, heads, 3)[:2]),
        [call(values(5, 3, 24), 2)],
        F32,
    ),
    OpCase(
        "npx.interleaved_matmul_selfatt_valatt",
        lambda x, attention, heads: ref.weighed(ref.heads_of(x, heads, 3)[2], attention),
        [call(values(5, 3, 24), values(6, 5, 5), 2)],
        F32,
    ),
    OpCase(
        "npx.interleaved_matmul_encdec_qk",
        lambda q, x, heads: ref.scores(ref.heads_of(q, heads, 1)[0], ref.heads_of(x, heads, 2)[0]),
        [call(values(7, 3, 8), values(5, 3, 16), 2)],
        F32,
    ),
    OpCase(
        "npx.interleaved_matmul_encdec_valatt",
        lambda x, attention, heads: ref.weighed(ref.heads_of(x, heads, 2)[1], attention),
        [call(values(5, 3, 16), values(6, 7, 5), 2)],
        F32,
    ),
]

TESTED_ELSEWHERE = {"npx.dropout": "test_layers.py"}
