import numpy

from op_table.reductions import WITH_NAN, same
from op_table.rows import OpCase, between, call, given, positive, special, values

KNOTS = given([-1.5, -0.25, 0.5, 1.75])
WEIGHTS = numpy.array([1, 3, 0, 2, 1])
DOUBLES = {"result_dtype": "float64", "dtypes": ["float64"]}


def row(name, *calls, reference=None, dtypes=("float32",), **options):
    return OpCase(f"np.{name}", reference or getattr(numpy, name), calls, dtypes, **options)


def quantiles(name, whole, *more):
    calls = [
        call(values(3, 4, 5), [0.3 * whole, whole], axis=(2, 0), keepdims=True),
        call(WITH_NAN, 0.4 * whole, axis=0),
        call(WITH_NAN, [[0], [whole / 2]], axis=1),
    ]
    return row(name, *calls, *more)


def medians(name):
    calls = [call(values(3, 4), -1), call(WITH_NAN, 1), call(values()), call(values(0, 2), 0)]
    return row(name, *calls, call(given([1, numpy.inf, numpy.inf, numpy.inf])))


CASES = [
    row(
        "average",
        call(values(2, 3), 1, positive(3), True),
        call(values(2, 3), None, positive(2, 3)),
        call(values(2, 3), 0, returned=True, keepdims=True),
        dtypes=("float32", "int32"),
    ),
    medians("median"),
    medians("nanmedian"),
    quantiles(
        "quantile",
        1,
        *(
            call(values(11), [0, 0.25, 0.3, 0.35, 0.77], method=method)
            for method in ("lower", "higher", "nearest", "midpoint")
        ),
    ),
    quantiles("nanquantile", 1),
    quantiles("percentile", 100),
    quantiles("nanpercentile", 100),
    row(
        "cov",
        call(values(2, 5), values(5), fweights=WEIGHTS, aweights=positive(5)),
        call(values(5, 2), rowvar=False, bias=True),
        call(values(5), ddof=2),
        **DOUBLES,
    ),
    row("corrcoef", call(values(3, 5)), call(values(5), values(5)), call(values(5)), **DOUBLES),
    row(
        "correlate",
        *(
            call(values(n), values(m), mode)
            for mode in ("full", "same", "valid")
            for n, m in ((7, 4), (4, 7), (3, 6), (5, 3))
        ),
        call(given([1, 2]), given([numpy.inf, 1]), "full"),
    ),
    row(
        "diff",
        call(values(3, 5), 2),
        call(values(3, 2), 1, 0, 1, values(2, 2)),
        call(values(2), 5),
        call(values(2), 0),
        result_dtype=same,
        dtypes=("float32", "int32"),
    ),
    row("diff", call(values(9)), dtypes=["bool"], grad_order=0),
    row("ediff1d", call(values(2, 3), values(2), 7), call(values()), call(values(0))),
    row(
        "trapz",
        call(values(4, 3), values(4), axis=0),
        call(values(2, 3), values(2, 3)),
        call(values(5), dx=0.5),
        call(values(1)),
        reference=getattr(numpy, "trapezoid", None) or numpy.trapz,
    ),
    row(
        "unwrap",
        call(between(-9, 9, 2, 9)),
        call(between(-9, 9, 9, 2), 5, 0, period=4),
        call(given([0, 2, 0, 6, 0]), period=4),
        call(values(0)),
    ),
    row(
        "interp",
        call(values(3, 4), KNOTS, values(4)),
        call(special(), KNOTS, values(4), -7, 7),
        call(KNOTS, KNOTS, given([1, numpy.inf, numpy.inf, 2])),
        call(between(-9, 9, 9), values(5), values(5), period=3),
        call(values(3), given([0]), given([5])),
        **DOUBLES,
    ),
    row(
        "digitize",
        *(
            call(special(), bins, right)
            for bins in ([-1, 0.5, 0.5, 3], [3, 0, -1], [])
            for right in (False, True)
        ),
        grad_order=0,
    ),
    row("bincount", call(WEIGHTS, values(5), 6), tracing="static"),
    row(
        "bincount",
        call(between(0, 9, 30)),
        call(values(0)),
        call(values(0), minlength=2),
        dtypes=["uint8"],
        grad_order=0,
    ),
    row(
        "histogram",
        call(values(4, 9), 5, weights=positive(4, 9)),
        call(special(), 4, (-1, 3)),
        call(values(30), [-1, 0, 0.5, 2.5], density=True),
        call(given([2, 2]), 3),
        call(values(0), 2),
        dtypes=["float64"],
    ),
    row(
        "histogram_bin_edges",
        *(call(values(50), rule) for rule in ("fd", "doane", "rice", "scott", "sqrt", "sturges")),
        call(values(50), "auto", (-1, 1)),
        call(given([2, 2]), "doane"),
        call(values(0), "auto"),
        dtypes=["float64"],
        grad_order=0,
    ),
    row(
        "histogram2d",
        call(values(30), values(30), (2, 3), density=True),
        call(values(30), values(30), [-1.0, 0, 2], weights=values(30)),
        grad_order=0,
        **DOUBLES,
    ),
    row(
        "histogramdd",
        call(values(30, 2), [2, [-1.0, 0, 2]], [(-1, 1), None]),
        call([values(30), values(30)], 2),
        call(values(30), 3),
        grad_order=0,
        **DOUBLES,
    ),
]
