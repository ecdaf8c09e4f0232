import numpy

from op_table.rows import FLOATS, NUMBERS, OpCase, call, given, special, values

WITH_NAN = given([[numpy.nan, 1, 4], [numpy.nan, numpy.nan, numpy.nan], [2, -3, 0.5]])
ROW_OF_NAN = call(WITH_NAN, axis=1, keepdims=True)


def over_axes(name, *, of_nothing=True, **options):
    calls = [
        call(values(3, 4, 5), axis=(0, 2), keepdims=True),
        call(values(3, 37), axis=-1),
        call(values(37, 3)),
        call(values()),
        call(special()),
        call(values(0, 3), axis=0 if of_nothing else 1),
    ]
    return OpCase(f"np.{name}", getattr(numpy, name), calls, **options)


def along_axis(name, **options):
    calls = [
        call(values(3, 4, 5), axis=1),
        call(values(4, 5)),
        call(given([1, 3, 0, 3, 0])),
        call(special()),
        call(values(0, 3), axis=1),
    ]
    return OpCase(f"np.{name}", getattr(numpy, name), calls, **options)


def skipping_nan(name, *more, dtypes=("float32",), **options):
    calls = [call(values(3, 4), axis=1), call(WITH_NAN, axis=0), call(WITH_NAN), *more]
    return OpCase(f"np.nan{name}", getattr(numpy, f"nan{name}"), calls, dtypes, **options)


def same(dtype):
    return dtype


CASES = [
    over_axes("sum", dtypes=(*NUMBERS, "float16"), result_dtype=same, deep_calls=2),
    over_axes("prod", grad_order=2, aliases=["np.product"]),
    over_axes("max", dtypes=NUMBERS, of_nothing=False, aliases=["np.amax"]),
    over_axes("min", dtypes=("float32", "uint8"), of_nothing=False, aliases=["np.amin"]),
    over_axes("mean", dtypes=(*FLOATS, "int32")),
    over_axes("var", grad_order=2),
    over_axes("std"),
    over_axes("any", dtypes=("bool", "float32"), grad_order=0, aliases=["np.sometrue"]),
    over_axes("all", dtypes=("bool", "float32"), grad_order=0, aliases=["np.alltrue"]),
    along_axis("argmax", dtypes=("float32", "uint8"), grad_order=0),
    along_axis("argmin", dtypes=("float64", "int32"), grad_order=0),
    along_axis("cumsum", dtypes=NUMBERS, result_dtype=same),
    along_axis("cumprod", grad_order=2),
    over_axes("ptp", dtypes=["float32"], of_nothing=False),
    over_axes("count_nonzero", dtypes=["float32"], grad_order=0),
    *(skipping_nan(name, ROW_OF_NAN) for name in ("sum", "prod", "max", "min", "mean")),
    *(skipping_nan(name, ROW_OF_NAN, call(WITH_NAN, 0, ddof=1)) for name in ("var", "std")),
    *(skipping_nan(name) for name in ("cumsum", "cumprod")),
    *(skipping_nan(name, grad_order=0) for name in ("argmax", "argmin")),
    OpCase("np.sum", numpy.sum, [call(values(2, 2), 1, initial=3, where=[True, False])], FLOATS),
    OpCase("np.prod", numpy.prod, [call(values(2, 2), 1, initial=3, where=[True, False])], FLOATS),
    OpCase("np.var", numpy.var, [call(values(2, 5), 1, ddof=1.5), call(values(2), ddof=2)], FLOATS),
]
