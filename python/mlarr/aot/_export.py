"""Traces models and writes them, with the arrays that they use, as an artifact."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._compile import cache
from mlarr._compile.targets import CPU_TARGETS, is_gpu
from mlarr._core.files import Path
from mlarr._deferred import cells
from mlarr._graph.graph import Graph
from mlarr._sparse.kernels import expanded
from mlarr.aot._code import Progress, as_progress, choose_targets, compile_for, has_cpu_loops
from mlarr.aot._entry import DynamicAxes, Entry, TracedEntry
from mlarr.aot._format import CompiledEntry, Stored, as_destination, check_names, write_artifact
from mlarr.aot._state import choose_state, reads_of, stored

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

# Every machine that exports can run it, so folded weights have the same bits on all of them.
_FOLDING_TARGET = CPU_TARGETS[0]


def export(
    model: Any,
    args: Any,
    path: Path,
    dynamic_axes: DynamicAxes | None = None,
    targets: Sequence[str] | str = CPU_TARGETS,
    *,
    output_names: Sequence[str] | None = None,
    state: Mapping[str, Any] | None = None,
    keep_ir: bool = False,
    progress: Progress | None = None,
) -> None:
    """Compile a model, in predict mode, into one file with the entry point "main".

    `model` is a function or a block; a symbol; the (symbol, arg_params, aux_params) of a
    checkpoint, or its prefix. `args` has an example of each input, in a list, or in a dict that
    names them. `dynamic_axes` maps an input, by position or name, to the axes whose sizes may vary
    and a name for each; axes with one name have one size. The file holds code for each of
    `targets`, and the runtime picks the best.

    Other arrays that the model reads, such as parameters, are constants. Those that it writes, and
    those that `state` names, are the artifact's state. `keep_ir` stores what `retarget` needs.
    `progress` is called with a line of text at each step.
    """
    entries = {"main": Entry(model, args, dynamic_axes, output_names)}
    export_entries(entries, path, targets, state=state, keep_ir=keep_ir, progress=progress)


def export_entries(
    entries: Mapping[str, Entry],
    path: Path,
    targets: Sequence[str] | str = CPU_TARGETS,
    *,
    state: Mapping[str, Any] | None = None,
    keep_ir: bool = False,
    progress: Progress | None = None,
) -> None:
    """Like `export`, for several entry points that share their weights and their state."""
    path, chosen = as_destination(path, "export"), choose_targets(targets, "export")
    if not isinstance(entries, Mapping) or not all(isinstance(e, Entry) for e in entries.values()):
        raise error.TypeError(f"export: entries must map names to aot.Entry, got {entries!r}")
    if not entries:
        raise error.ValueError("export: needs at least one entry point")
    if not isinstance(state, Mapping | None):
        raise error.TypeError(f"export: state must map names to arrays, got {type(state).__name__}")
    check_names("entry point", entries)
    report = as_progress(progress, "export")

    traced = {}
    for name, entry in entries.items():
        report(f"{name}: tracing")
        traced[name] = TracedEntry(entry)
    variables = choose_state([*traced.values()], state or {})
    compiled = [
        _compile_entry(name, entry, [*variables], chosen, keep_ir, report)
        for name, entry in traced.items()
    ]
    report(f"writing {path}")
    write_artifact(path, compiled, [*variables.values()])


def _compile_entry(
    name: str,
    entry: TracedEntry,
    state: Sequence[int],
    targets: Sequence[str],
    keep_ir: bool,
    report: Progress,
) -> CompiledEntry:
    from mlarr._compile import driver

    def progress(line: str) -> None:
        report(f"{name}: {line}")

    needed = reads_of(entry, state)
    reads = [key for key in state if key in needed]
    writes = [key for key in state if key in entry.new]
    # Nothing is folded from a sparse array, so its components are stored as they are.
    sparse = [key for key in needed if entry.old[key].storage]
    constants = [key for key in needed if key not in state and key not in sparse]
    results = [*entry.outputs, *(entry.new[key] for key in writes)]
    if not results:
        raise error.TypeError("export: the function must return arrays, or change its state")
    inputs = [*entry.inputs, *(entry.old[key] for key in reads + sparse + constants)]
    graph = Graph(inputs, entry.operations(results), results)

    progress("folding constants")
    prepare, main, positions = driver.hoist_constants(graph, len(constants), _FOLDING_TARGET)
    components = [stored(part) for key in sparse for part in expanded(entry.arrays[key])]
    originals = [entry.arrays[key] for key in constants]
    # In `main`, sparse ops have become loops for a CPU, so a GPU's code starts from the graph.
    apart = [target for target in targets if is_gpu(target) and has_cpu_loops(main)]
    code = compile_for(main, [target for target in targets if target not in apart], progress)
    for target in apart:
        progress(f"compiling for {target}")
        code[target] = cache.machine_code(graph, target)
    return CompiledEntry(
        name,
        entry.input_specs,
        entry.output_specs,
        weights=components + _weights(prepare, originals, positions),
        other_weights={target: [*components, *map(stored, originals)] for target in apart},
        code=code,
        reads=[*map(state.index, reads)],
        writes=[*map(state.index, writes)],
        ir=main if keep_ir else None,
    )


def _weights(prepare: str, constants: list[ndarray], positions: Sequence[int]) -> list[Stored]:
    pool = [cells.on(each, None) for each in constants]
    if any(position >= len(pool) for position in positions):
        (code,) = compile_for(prepare, [_FOLDING_TARGET], lambda line: None).values()
        pool += cache.load_code(code).kernel("prepare")(tuple(pool), ())
    return [stored(pool[position]) for position in positions]
