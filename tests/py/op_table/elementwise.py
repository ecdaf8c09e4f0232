import numpy

from op_table.rows import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    OpCase,
    between,
    call,
    positive,
    special,
    values,
)

EVERY_KIND = ("float32", "float64", "float16", "bfloat16", "int32", "uint8")


def unary(name, data=None, **options):
    calls = [call(data or values(3, 11)), call(special()), call(values(0, 2)), call(positive())]
    return OpCase(f"np.{name}", getattr(numpy, name), calls, **options)


def binary(name, draw=values, **options):
    calls = [
        call(draw(3, 11), draw(11)),
        call(special(column=True), special()),
        call(draw(0, 2), draw(2)),
    ]
    return OpCase(f"np.{name}", getattr(numpy, name), calls, **options)


def smooth(names, data=None):
    return [unary(name, data, grad_order=2) for name in names.split()]


def stepwise(make, names, dtypes):
    return [make(name, dtypes=dtypes, grad_order=0) for name in names.split()]


CASES = [
    *smooth("exp expm1 sin cos arctan sinh cosh tanh arcsinh"),
    *smooth("sqrt cbrt log log2 log10 log1p arccosh reciprocal", positive(3, 11)),
    *smooth("tan arcsin arccos arctanh", between(-0.9, 0.9, 3, 11)),
    unary("negative", dtypes=NUMBERS),
    unary("positive"),
    unary("square", dtypes=NUMBERS),
    unary("abs", dtypes=EVERY_KIND, aliases=["np.absolute"]),
    *stepwise(unary, "floor ceil trunc rint", FLOATS),
    *stepwise(unary, "sign isnan isinf isfinite logical_not", ("float32", "int32")),
    *stepwise(unary, "invert", (*INTEGERS, "bool")),
    binary("add", dtypes=(*EVERY_KIND, "bool")),
    binary("subtract", dtypes=NUMBERS),
    binary("multiply", dtypes=(*EVERY_KIND, "bool"), grad_order=2),
    binary("divide", positive, dtypes=NUMBERS, grad_order=2, aliases=["np.true_divide"]),
    binary("floor_divide", dtypes=(*FLOATS, *INTEGERS), grad_order=0),
    binary("mod", dtypes=(*FLOATS, *INTEGERS), aliases=["np.remainder"]),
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
