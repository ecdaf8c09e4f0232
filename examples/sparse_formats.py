"""Time one program, a matrix times a vector, on several sparse formats, and plot the outcome.

Without a Matrix Market file, the matrix is that of a square mesh with four unknowns at each node.
"""

import argparse
import html
import sys
import timeit
from pathlib import Path
from typing import Any

import numpy

import mlarr
from mlarr import nd, np

try:
    import scipy.io
    import scipy.sparse
except ImportError:
    sys.exit("This example reads its matrix with SciPy: pip install scipy")

BLOCK = 4
# Any encoding is a format. This one stores only the columns that have entries.
DOUBLY_COMPRESSED_COLUMNS = """#sparse_tensor.encoding<{
    map = (i, j) -> (j : compressed, i : compressed), crdWidth = 32 }>"""
FORMATS = {name: name for name in ("csr", "csc", "coo", "dcsr", "bsr(2, 2)", "bsr(4, 4)")}
FORMATS["dcsc"] = DOUBLY_COMPRESSED_COLUMNS


@mlarr.jit
def multiply(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return matrix @ vector


def mesh(side: int) -> Any:
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
    return scipy.sparse.kron(scipy.sparse.kronsum(line, line), numpy.ones((BLOCK, BLOCK)), "csr")


def read(path: Path) -> Any:
    """The matrix, padded to whole blocks."""
    try:
        matrix = scipy.sparse.csr_matrix(scipy.io.mmread(path))
    except (OSError, ValueError) as cause:
        sys.exit(f"{path}: {cause}")
    if matrix.dtype.kind == "c":
        sys.exit(f"{path}: the matrix is complex")
    matrix.resize([-(-size // BLOCK) * BLOCK for size in matrix.shape])
    return matrix


def milliseconds(function: Any, *arguments: Any) -> float:
    return 1000 * min(timeit.repeat(lambda: function(*arguments), number=1, repeat=30))


def measure(matrix: Any) -> dict[str, float]:
    host = numpy.random.default_rng(0).random(matrix.shape[1], "float32")
    source, vector = nd.sparse.array(matrix).as_np_ndarray(), np.array(host)
    expected, tolerance = matrix @ host, 1e-4 * (abs(matrix) @ host)
    times = {"SciPy csr": milliseconds(matrix.dot, host)}
    for name, stype in FORMATS.items():
        stored = source.tostype(stype)
        lowered = multiply.lower(stored, vector)
        variants = {name: lowered}
        if name == "csr":
            variants["csr, serial"] = lowered.with_options("sparsified", parallelization="none")
        for title, variant in variants.items():
            compiled = variant.compile()
            if (abs(compiled(stored, vector).asnumpy() - expected) > tolerance).any():
                sys.exit(f"{title} gives another result than SciPy")
            times[title] = milliseconds(compiled, stored, vector)
    return times


def bar_chart(title: str, times: dict[str, float]) -> str:
    """As SVG."""
    scale = 380 / max(times.values())
    parts = [f'<text x="10" y="20" font-weight="bold">{html.escape(title)}</text>']
    for row, (name, time) in enumerate(times.items()):
        top, length = 36 + 24 * row, round(time * scale)
        parts += [
            f'<text x="100" y="{top + 14}" text-anchor="end">{name}</text>',
            f'<rect x="110" y="{top}" width="{length}" height="18" fill="steelblue"/>',
            f'<text x="{116 + length}" y="{top + 14}">{time:.3f} ms</text>',
        ]
    size = f'width="580" height="{44 + 24 * len(times)}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a Matrix Market file")
    parser.add_argument("--plot", type=Path, default=Path("formats.svg"))
    options = parser.parse_args()

    matrix = (read(options.file) if options.file else mesh(150)).astype("float32")
    name = options.file.name if options.file else "mesh"
    title = f"{name}: {matrix.shape[0]}×{matrix.shape[1]}, {matrix.nnz} entries, times a vector"
    print(title)
    times = measure(matrix)
    for name, time in times.items():
        print(f"{name:>12} {time:8.3f} ms")
    options.plot.write_text(bar_chart(title, times), encoding="utf-8")
    print(f"wrote {options.plot}")


if __name__ == "__main__":
    main()
