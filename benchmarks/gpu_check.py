"""Checks mlarr's exported programs on a GPU, and times the large ones beside PyTorch.

Small results are compared with those of mlarr's CPU back end, and large ones with PyTorch's. The
exit status is 1 if one is wrong. The targets are those for an H100; missing one is only reported.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy

import mlarr_runtime

HERE = Path(__file__).parent
SEED = 9
# The least ratio of mlarr's speed to that of the reference.
TARGETS = {"memory": (0.85, "a copy"), "fused": (2.0, "PyTorch"), "matmul": (0.6, "cuBLAS")}

Record = dict[str, Any]


def torch_programs(torch: Any) -> dict[str, Callable[..., Any]]:
    return {
        "add": torch.add,
        "sum": torch.sum,
        "row_sums": lambda x: x.sum(1),
        "softmax": lambda x: x.softmax(-1),
        "layer_norm": lambda x, *affine: torch.nn.functional.layer_norm(x, x.shape[1:], *affine),
        "gelu": lambda x: 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.044715 * x * x * x))),
        "squared_error": lambda a, b: torch.square(a - b).mean(1),
        "matmul_float16": torch.matmul,
    }


def draw(generator: Any, shape: Any, dtype: str, bound: int = 0) -> Any:
    if bound:
        return generator.integers(0, bound, shape, dtype)
    return generator.standard_normal(shape, "float32").astype(dtype, copy=False)


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, (tuple, list)) else (results,)


def mismatch(results: Sequence[Any], expected: Sequence[Any], tolerance: float) -> str | None:
    if len(results) != len(expected):
        return f"{len(results)} results, not {len(expected)}"
    for number, (got, wanted) in enumerate(zip(results, expected, strict=True)):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"result {number} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
        if wanted.dtype.kind == "f":
            bound = tolerance * float(abs(wanted).max(initial=0))
            # Written so that a NaN is wrong.
            wrong = ~(abs(got.astype("float64") - wanted) <= bound)
        else:
            wrong = got != wanted
        if wrong.any():
            return f"result {number} has {wrong.sum()} wrong elements of {wrong.size}"
    return None


def seconds_per_call(call: Callable[[], Any], wait: Callable[[], None], budget: float) -> float:
    """The best of five batches. Calls are queued back to back, so launches overlap with work."""

    def batch(count: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    batch(2)
    count = max(1, int(budget / 5 / batch(1)))
    return min(batch(count) for _ in range(5))


class Checker:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.device: str = options.device
        self.torch = self._import_torch()
        self.copy_speed = self._copy_speed()

    def run(self, name: str, program: Record) -> Record:
        model = mlarr_runtime.load(HERE / "programs" / f"{name}.mlarr", "small", self.device)
        inputs, expected = (
            [*numpy.load(HERE / "programs" / f"{name}.{role}.npz").values()]
            for role in ("inputs", "expected")
        )
        model.seed(SEED)
        wrong = mismatch(as_tuple(model(*inputs)), expected, program["tolerance"])
        record = {"target": model.target, "wrong": wrong}
        if program["kind"] and not wrong:
            timed = model if self.options.small else model.entry("large")
            record |= self._compare(name, program, timed)
        return record

    def _import_torch(self) -> Any:
        try:
            import torch
        except ImportError:
            return None
        number = self.device.partition(":")[2] or "0"
        self.torch_device = torch.device(self.options.torch_device or f"cuda:{number}")
        return torch if self.torch_device.type != "cuda" or torch.cuda.is_available() else None

    def _time(self, call: Callable[[], Any]) -> float:
        return seconds_per_call(call, self._wait, self.options.seconds)

    def _wait(self) -> None:
        mlarr_runtime.synchronize(self.device)
        if self.torch and self.torch_device.type == "cuda":
            self.torch.cuda.synchronize(self.torch_device)

    def _copy_speed(self) -> float:
        """The bytes that the driver's copy reads and writes in a second."""
        host = numpy.ones(1 << (12 if self.options.small else 28), "float32")
        source = mlarr_runtime.to_gpu(host, self.device)
        return 2 * host.nbytes / self._time(lambda: mlarr_runtime.to_gpu(source, self.device))

    def _compare(self, name: str, program: Record, model: mlarr_runtime.Model) -> Record:
        generator = numpy.random.default_rng(SEED)
        host = [draw(generator, spec.shape, spec.dtype) for spec in model.inputs]
        inputs = [mlarr_runtime.to_gpu(each, self.device) for each in host]
        result = model(*inputs).numpy()
        seconds = self._time(lambda: model(*inputs))
        record: Record = {"seconds": seconds}
        if self.torch:
            function = torch_programs(self.torch)[name]
            tensors = [self.torch.from_numpy(each).to(self.torch_device) for each in host]
            expected = function(*tensors).cpu().numpy()
            record["wrong"] = mismatch([result], [expected], program["tolerance"])
            record["torch_seconds"] = self._time(lambda: function(*tensors))
        if program["kind"] == "memory":
            moved = sum(each.nbytes for each in (*host, result))
            record["ratio"] = moved / seconds / self.copy_speed
        elif self.torch and self.torch_device.type == "cuda":
            record["ratio"] = record["torch_seconds"] / seconds
        return record


def describe(record: Record, kind: str) -> str:
    parts = [f"WRONG: {record['wrong']}" if record["wrong"] else "right"]
    for who, key in (("mlarr", "seconds"), ("PyTorch", "torch_seconds")):
        if key in record:
            parts.append(f"{who} {1e6 * record[key]:.0f} us")
    if "ratio" in record:
        least, reference = TARGETS[kind]
        verdict = "met" if record["ratio"] >= least else "MISSED"
        parts.append(f"{record['ratio']:.2f} times the speed of {reference}; {least} is {verdict}")
    return ", ".join(parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="gpu:0", help="default: gpu:0")
    parser.add_argument("--torch-device", help="where PyTorch runs (default: the same GPU)")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each timing")
    parser.add_argument("--small", action="store_true", help="time the small inputs, as a trial")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the records there")
    options = parser.parse_args()
    try:
        checker = Checker(options)
    except mlarr_runtime.MXNetError as cause:
        parser.exit(2, f"{cause}\n")
    print(f"{options.device} copies {checker.copy_speed / 1e9:.0f} GB/s, read and written")
    if not checker.torch:
        print("there is no PyTorch for this GPU, so large results are not compared")

    records = {}
    for name, program in json.loads((HERE / "programs.json").read_text()).items():
        try:
            records[name] = checker.run(name, program)
        except mlarr_runtime.MXNetError as cause:
            records[name] = {"wrong": str(cause)}
        print(f"{name:22}{describe(records[name], program['kind'])}", flush=True)
    wrong = sum(bool(record["wrong"]) for record in records.values())
    print(f"{len(records) - wrong} of {len(records)} programs are right")
    if options.json:
        summary = {"copy_bytes_per_second": checker.copy_speed, "programs": records}
        options.json.write_text(json.dumps(summary, indent=1))
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
