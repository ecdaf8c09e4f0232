"""Compiles an artifact again from the IR that it holds."""

import mmap
import struct
from collections.abc import Sequence
from typing import Any

from mlarr import error
from mlarr._compile.targets import CPU_TARGETS, is_gpu
from mlarr._core.files import Path, as_path, reading
from mlarr.aot._code import Progress, as_progress, choose_targets, compile_for, has_cpu_loops
from mlarr.aot._format import (
    HEADER_SIZE,
    IR_FORMAT,
    CompiledEntry,
    Record,
    Stored,
    TensorSpec,
    as_destination,
    write_artifact,
)


def retarget(
    source: Path,
    path: Path,
    targets: Sequence[str] | str = CPU_TARGETS,
    *,
    keep_ir: bool = True,
    progress: Progress | None = None,
) -> None:
    """Write an artifact that was exported with `keep_ir` again, with code for `targets`."""
    source, path = as_path(source, "retarget", "source"), as_destination(path, "retarget")
    chosen, report = choose_targets(targets, "retarget"), as_progress(progress, "retarget")
    manifest, data = _read(source)

    def contents(record: Record) -> memoryview:
        return data[record["offset"] :][: record["bytes"]]

    def tensor(record: Record) -> Stored:
        name, role = record.get("name", ""), record.get("role")
        return Stored(record["dtype"], tuple(record["shape"]), contents(record), name, role)

    def compile_entry(entry: Record) -> CompiledEntry:
        try:
            ir = entry["ir"]
            kind, weights = ir["format"], [manifest["weights"][i] for i in ir["weights"]]
            text = str(contents(ir), "utf-8") if kind == IR_FORMAT else None
        except (LookupError, TypeError, UnicodeError):
            raise error.ValueError(
                f"retarget: {source!r} holds no IR; export the model with keep_ir=True"
            ) from None
        if text is None:
            raise error.ValueError(f"retarget: {source!r} has IR of the unknown format {kind!r}")
        if any(map(is_gpu, chosen)) and has_cpu_loops(text):
            raise error.ValueError(
                f"retarget: {source!r} has sparse ops, whose IR is for CPUs; export it for the GPU"
            )
        return CompiledEntry(
            entry["name"],
            [*map(_spec, entry["inputs"])],
            [*map(_spec, entry["outputs"])],
            [*map(tensor, weights)],
            compile_for(text, chosen, lambda line: report(f"{entry['name']}: {line}")),
            entry["reads"],
            entry["writes"],
            text if keep_ir else None,
        )

    entries = [*map(compile_entry, manifest["entries"])]
    report(f"writing {path}")
    write_artifact(path, entries, [*map(tensor, manifest["state"])])


def _read(path: str) -> tuple[dict[str, Any], memoryview]:
    """The checked manifest, and the data section."""
    import mlarr_runtime

    with reading(path) as file:
        try:
            manifest = mlarr_runtime.inspect(path)
        except mlarr_runtime.MXNetError as cause:
            raise error.ValueError(f"retarget: {cause}") from None
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    (manifest_size,) = struct.unpack_from("<Q", whole, 16)
    return manifest, whole[HEADER_SIZE + manifest_size :]


def _spec(record: Record) -> TensorSpec:
    name, dtype, shape = record["name"], record["dtype"], tuple(record["shape"])
    return TensorSpec(name, dtype, shape, record["storage"], record.get("index_dtype"))
