import numpy
import scipy.special

from op_table.rows import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    OpCase,
    between,
    call,
    given,
    positive,
    special,
    values,
)

EVERY_KIND = ("float32", "float64", "float16", "bfloat16", "int32", "uint8")
ALIASES = {
    "abs": "absolute fabs",
    "arccos": "acos",
    "arccosh": "acosh",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctan2": "atan2",
    "arctanh": "atanh",
    "degrees": "rad2deg",
    "divide": "true_divide",
    "invert": "bitwise_invert bitwise_not",
    "mod": "remainder",
    "power": "pow",
    "radians": "deg2rad",
    "trunc": "fix",
}


def row(name, calls, reference=None, **options):
    aliases = [f"np.{alias}" for alias in ALIASES.get(name, "").split()]
    return OpCase(
        f"np.{name}", reference or getattr(numpy, name), calls, aliases=aliases, **options
    )


def unary(name, data=None, **options):
    calls = [call(data or values(3, 11)), call(special()), call(values(0, 2)), call(positive())]
    return row(name, calls, **options)


def binary(name, draw=values, **options):
    calls = [
        call(draw(3, 11), draw(11)),
        call(special(column=True), special()),
        call(draw(0, 2), draw(2)),
    ]
    return row(name, calls, **options)


def smooth(names, data=None):
    return [unary(name, data, grad_order=2) for name in names.split()]


def stepwise(make, names, dtypes):
    return [make(name, dtypes=dtypes, grad_order=0) for name in names.split()]


def special_function(name, data, *more):
    calls = [call(data), *map(call, more)]
    return OpCase(f"npx.{name}", getattr(scipy.special, name), calls)


ONLY_INTEGERS = {"dtypes": ["int32"], "grad_order": 0}
MASKS = [numpy.array([True, False, False, True]), numpy.array([True, True, False, False])]

CASES = [
    *smooth("exp expm1 sin cos arctan sinh cosh tanh arcsinh"),
    *smooth("sqrt cbrt log log2 log10 log1p arccosh reciprocal", positive(3, 11)),
    *smooth("tan arcsin arccos arctanh", between(-0.9, 0.9, 3, 11)),
    unary("negative", dtypes=NUMBERS),
    unary("positive"),
    unary("square", dtypes=NUMBERS),
    unary("abs", dtypes=EVERY_KIND),
    *stepwise(unary, "floor ceil trunc rint", FLOATS),
    *stepwise(unary, "sign isnan isinf isfinite logical_not", ("float32", "int32")),
    *stepwise(unary, "invert", (*INTEGERS, "bool")),
    binary("add", dtypes=(*EVERY_KIND, "bool")),
    binary("subtract", dtypes=NUMBERS),
    binary("multiply", dtypes=(*EVERY_KIND, "bool"), grad_order=2),
    binary("divide", positive, dtypes=NUMBERS, grad_order=2),
    binary("floor_divide", dtypes=(*FLOATS, *INTEGERS), grad_order=0),
    binary("mod", dtypes=(*FLOATS, *INTEGERS)),
    binary("fmod", dtypes=(*FLOATS, *INTEGERS)),
    binary("power", positive, grad_order=2),
    OpCase("np.power", numpy.power, [call(values(7), positive(7))], INTEGERS, grad_order=0),
    binary("maximum", dtypes=(*FLOATS, *INTEGERS)),
    binary("minimum", dtypes=(*FLOATS, *INTEGERS)),
    binary("copysign"),
    binary("arctan2", grad_order=2),
    binary("hypot", grad_order=2),
    binary("nextafter", dtypes=["float64"], grad_order=0),
    *stepwise(binary, "gcd left_shift right_shift", INTEGERS),
    *stepwise(binary, "bitwise_and bitwise_or bitwise_xor", ("int32", "bool")),
    *stepwise(binary, "equal not_equal", ["float32"]),
    *stepwise(binary, "less less_equal greater greater_equal", ("float32", *INTEGERS)),
    *stepwise(binary, "logical_and logical_or logical_xor", ["float32"]),
    *(unary(name, dtypes=["float32"]) for name in ("degrees", "radians", "real")),
    row("reciprocal", [call(given([1, -1, 2, -3]))], dtypes=["int32"], grad_order=0),
    *stepwise(unary, "isposinf isneginf signbit", ("float32", "int32")),
    unary("spacing", dtypes=["float64"], grad_order=0),
    unary("modf"),
    unary("frexp"),
    row("nan_to_num", [call(values(5)), call(special())], dtypes=["float64", "int32"]),
    row("nan_to_num", [call(special(), True, 1, 2, 3)], dtypes=["float16"], grad_order=0),
    row("i0", [call(given([0.5, -3, 19, 21])), call(between(-80, 80, 99))], scipy.special.i0),
    OpCase(
        "np.around",
        numpy.around,
        [call(between(-999, 999, 9), -2), call(values(9), 2), call(special()), call(special(), 1)],
        ("float64", "int32"),
        grad_order=0,
        aliases=["np.round", "np.round_"],
    ),
    binary("fmax", dtypes=("float32", "int32")),
    binary("fmin", dtypes=["float32"]),
    binary("heaviside", dtypes=["float32"], grad_order=0),
    binary("logaddexp", grad_order=2),
    row("logaddexp", [call(given([1.5, -2]), given([1.5, -2]))], grad_order=2),
    binary("divmod", dtypes=("float32", "int32"), grad_order=0),
    binary("float_power", positive, dtypes=("float32", "int32"), result_dtype="float64"),
    row("lcm", [call(values(9, 1), values(9))], dtypes=INTEGERS, grad_order=0),
    row("ldexp", [call(values(2, 3), values(3))], lambda x, n: x * 2.0**n),
    *(
        row(f"bitwise_{name}", [call(values(5), 2)], getattr(numpy, name), **ONLY_INTEGERS)
        for name in ("left_shift", "right_shift")
    ),
    binary("isclose", dtypes=("float32", "int32"), grad_order=0),
    *(
        row(name, calls, dtypes=["float32"], grad_order=0)
        for name, calls in {
            "isclose": [
                call(values(9), values(9), 0.5, 0.25),
                call(special(), special(), equal_nan=True),
            ],
            "allclose": [call(values(3), values(3), atol=4), call(values(3), values(3))],
            "array_equal": [
                call(given([1, 2]), given([1, 2])),
                call(given([1, 2]), given([[1, 2]])),
                call(special(), special()),
                call(special(), special(), equal_nan=True),
            ],
            "array_equiv": [
                call(given([1, 2]), given([[1, 2], [1, 2]])),
                call(given([1, 2]), given([[1, 2], [1, 3]])),
                call(values(2), values(3)),
            ],
        }.items()
    ),
    row("select", [call(MASKS, [values(2, 4), values(4)], 7)], dtypes=("float32", "int32")),
    row(
        "piecewise",
        [
            call(values(2, 4), [numpy.stack(MASKS)], [lambda x, k: x * x.sum() * k, 5], 3),
            call(values(4), MASKS, [lambda x: -x, 2]),
            call(values(4), MASKS[0], [1]),
        ],
        dtypes=["float32"],
    ),
    special_function("erf", values(9), special()),
    special_function("erfinv", between(-0.99, 0.99, 9), given([-1, 0, 1, 2])),
    special_function("gamma", positive(9), given([-2.5, 0.1])),
    special_function("gammaln", positive(9), given([-2.5, 0, 1e30])),
    special_function("digamma", positive(9), given([-2.5, 1e30])),
    OpCase(
        "npx.round_ste",
        lambda x: numpy.copysign(numpy.floor(abs(x) + 0.5), x),
        [call(values(9)), call(special())],
        ["float32"],
        grad_order=0,
    ),
    OpCase("npx.sign_ste", numpy.sign, [call(special())], ("float32", "int32"), grad_order=0),
    OpCase("npx.add_n", lambda *x: sum(x), [call(*[values(2, 3)] * 3), call(values(2))], NUMBERS),
    OpCase(
        "np.where",
        numpy.where,
        [
            call(numpy.array([True, False, True]), values(2, 3), values(2, 1)),
            call(numpy.array([0.0, numpy.nan, 2.0]), values(3), 5),
        ],
        NUMBERS,
    ),
    OpCase(
        "np.clip",
        numpy.clip,
        [call(values(4, 5), -1, 1), call(special(), None, 2), call(values(3), values(3), 1)],
        NUMBERS,
    ),
]
