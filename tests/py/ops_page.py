"""Writes docs/ops.md from the op table: tools/dev run python tests/py/ops_page.py"""

import collections
import contextlib
import textwrap
import warnings
from pathlib import Path

from op_checks import Sample, is_float
from op_table import CASES, TESTED_ELSEWHERE

import mlarr
from mlarr._core import modes
from mlarr._jit import trees
from mlarr._jit.traced import Traced

PAGE = Path(__file__).parents[2] / "docs" / "ops.md"
CONTRACTIONS = ("fully_connected", "gather", "matmul", "mean", "norm", "sum")
LAPACK_OPS = {"cholesky", "det", "eig", "eigh", "pinv", "qr", "solve", "svd"}
KINDS = {"bool": "bool", "int": "int32", "half": "float16", "float": "float32"}

HEAD = """\
# Ops

This page is generated from the tests' op table by `tools/dev run python tests/py/ops_page.py`.

| Column | Meaning |
|---|---|
| Dtypes | The kinds of array that the op takes: bool; int, signed or not; half, which is \
float16 and bfloat16; and float. Empty for an op that takes no array of data |
| Gradient | Whether it has one other than zero. Tests compare it with finite differences |
| Tracing | "dynamic": one trace serves all sizes. "static": `jit` traces each shape. "no": it \
runs only eagerly |
| Sparse | "yes": in its plain use it runs on [sparse arrays](sparse.md) as they are \
stored. "copy": it makes them dense first |
| GPU | "yes": it runs on a [GPU](gpu.md). "host": it copies matrices to the host for LAPACK, and \
the results back |
"""


def takes(case, dtype):
    """Whether the row's first call passes the op's checks, which tracing runs without compiling."""
    sample = Sample(case, case.calls[0], dtype)
    try:
        if case.tracing in ("dynamic", "static"):
            Traced(sample.run, *trees.flatten((sample.arrays(), {})), {}, static_floats=True)
        else:
            sample.run(*sample.arrays())
    except mlarr.error.TypeError:
        return False
    except (mlarr.MXNetError, ValueError):
        # The sample's values mean nothing in this dtype.
        return any(dtype == each for each in case.dtypes)
    return True


def keeps_sparse(sample, data):
    """Whether a call on `data` works on what they store, and makes nothing dense to do so."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", mlarr.error.StorageFallbackWarning)
        try:
            traced = Traced(sample.run, *trees.flatten((data, {})), {}, static_floats=True)
        except (mlarr.MXNetError, mlarr.error.StorageFallbackWarning):
            return False
    steps = [s for s in traced.program.graph.operations if any(x.storage for x in s.operands)]
    return all(
        step.results and (step.results[0].storage or step.name in CONTRACTIONS) for step in steps
    )


def sparse_arguments(sample):
    """The first array sparse and the others as they are, or else all like that one."""
    first, *others = sample.arrays()
    for stype in ["csr"] * (first.ndim == 2) + ["row_sparse"] * (first.ndim > 0):
        stored = mlarr.nd.zeros(first.shape, None, first.dtype, stype).as_np_ndarray()
        yield [stored, *others]
        yield [stored] + [stored.copy() for _ in others]


def sparse_support(cases):
    """Judged by the first call of each row, which is the plainest, and its first on a matrix."""
    samples = []
    on_floats = [case for case in cases if is_float(case.dtypes[0])] or cases
    for case in (case for case in on_floats if case.tracing in ("dynamic", "static")):
        drawn = [s for s in (Sample(case, call, case.dtypes[0]) for call in case.calls) if s.data]
        samples += drawn[:1] + [s for s in drawn if s.data[0].ndim == 2][:1]
    found = (keeps_sparse(s, data) for s in samples for data in sparse_arguments(s))
    return "yes" if any(found) else "copy"


def visits_host(case):
    """Whether a call has traced a factorization by the time that it ends, or needs values."""
    traces = []
    for call in case.calls:
        sample = Sample(case, call, case.dtypes[0])

        def run(*arrays, sample=sample):
            traces.append(modes.current.trace)
            return sample.run(*arrays)

        with contextlib.suppress(mlarr.MXNetError):
            Traced(run, *trees.flatten((sample.arrays(), {})), {}, static_floats=True)
    return any(step.name in LAPACK_OPS for trace in traces for step in trace.operations)


def line(name, cases):
    with_data = [c for c in cases if Sample(c, c.calls[0], c.dtypes[0]).data][:1]
    kinds = [kind for kind, dtype in KINDS.items() if any(takes(c, dtype) for c in with_data)]
    names = [name, *(alias for case in cases for alias in case.aliases)]
    tracing = {case.tracing for case in cases}
    cells = [
        ", ".join(f"`{each.rpartition('.')[2]}`" for each in names),
        ", ".join(kinds),
        "yes" if any(case.grad_order for case in cases) else "no",
        next((each for each in ("dynamic", "static") if each in tracing), "no"),
        sparse_support(cases) if with_data else "",
        "host" if any(map(visits_host, cases)) else "yes",
    ]
    return f"| {' | '.join(cells)} |"


def render():
    rows = collections.defaultdict(list)
    for case in CASES:
        rows[case.name].append(case)
    parts = [HEAD]
    for namespace in sorted({name.rpartition(".")[0] for name in [*rows, *TESTED_ELSEWHERE]}):

        def within(names, namespace=namespace):
            return sorted(name for name in names if name.rpartition(".")[0] == namespace)

        parts.append(f"## {namespace}\n")
        if within(rows):
            header = "| Op | Dtypes | Gradient | Tracing | Sparse | GPU |\n" + "|---" * 6 + "|"
            parts.append("\n".join([header, *(line(n, rows[n]) for n in within(rows))]) + "\n")
        others = [
            f"`{name.rpartition('.')[2]}`" for name in within(set(TESTED_ELSEWHERE) - {*rows})
        ]
        if others:
            parts.append(
                textwrap.fill(f"With tests of their own: {', '.join(others)}.", 100) + "\n"
            )
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render())
