"""Time mlarr beside its peers, after checking that their results agree.

The exit status is 1 if a figure misses its target, or an engine fails or disagrees.
"""

import argparse
import contextlib
import importlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import compiling
import roofline
import scaling
import startup
from comparison import ENGINES, GPU_ENGINES, Comparer, Settings
from results import Check, Results
from workloads import GROUPS, WORKLOADS

HERE = Path(__file__).resolve().parent

Lines = Iterator[tuple[str, bool]]


def _artifacts(settings: Settings) -> Lines:
    command = [sys.executable, str(HERE / "artifacts.py"), f"--rounds={settings.rounds}"]
    command += [f"--threads={len(os.sched_getaffinity(0))}"]
    command += [f"--peers-python={settings.python('onnxruntime')}"]
    all_met = True
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            verdict, _, text = line.strip().partition(" ")
            all_met &= verdict != "MISSED"
            yield (
                text.strip() if verdict in ("met", "MISSED") else line.strip(),
                verdict != "MISSED",
            )
    if process.returncode and all_met:
        yield "artifacts.py failed", False


def _embedding(settings: Settings) -> Lines:
    # Only this one needs mlarr in the same process.
    return importlib.import_module("embedding").measure(settings.rounds)


CHECKS: dict[str, Callable[[Settings], Lines]] = {
    "artifacts": _artifacts,
    "startup": lambda settings: startup.measure(settings.rounds),
    "compiling": compiling.measure,
    "scaling": scaling.measure,
    "embedding": _embedding,
}


def select(patterns: list[str]) -> list[str]:
    """Each pattern is a name, a group, or else the start of some names."""
    known = [*WORKLOADS, *CHECKS]
    groups = {name: list(group) for name, group in GROUPS.items()}
    groups["dense"] = [name for name in WORKLOADS if name not in groups["sparse"]]
    chosen: set[str] = set()
    for pattern in patterns or known:
        found = [pattern] if pattern in known else groups.get(pattern)
        found = found or [name for name in known if name.startswith(pattern)]
        if not found:
            raise ValueError(f"no workload or group is named {pattern!r}; --list shows them")
        chosen.update(found)
    return [name for name in known if name in chosen]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    groups = ", ".join([*GROUPS, "dense", *CHECKS])
    add("names", nargs="*", metavar="NAME", help=f"workloads, their prefixes, or groups: {groups}")
    add("--list", action="store_true", help="show the chosen workloads, and run nothing")
    add("--engines", type=lambda text: text.split(","), help=f"some of {','.join(ENGINES)}")
    add("--rounds", type=int, default=7, help="0 only fills the caches and checks the results")
    add("--threads", type=int, default=2, help="cores that every engine may use")
    add("--device", choices=("cpu", "gpu"), default="cpu")
    add("--output", type=Path, help="where results collect; by default build/benchmarks/DEVICE")
    add("--publish", action="store_true", help="copy the collected results into docs/; run nothing")
    add("--peers-python", type=Path, help="a Python with what peers.py lists")
    add("--mxnet-python", type=Path, help="a Python with MXNet 2.0")
    return parser


def _settings(options: argparse.Namespace) -> Settings:
    available = ENGINES if options.device == "cpu" else GPU_ENGINES
    engines = tuple(options.engines or available)
    if not set(engines) <= set(available):
        raise ValueError(f"the engines on the {options.device} are {','.join(available)}")
    if options.threads < 1 or options.rounds < 0:
        raise ValueError("--threads must be positive, and --rounds at least 0")
    if options.device == "gpu" and not importlib.import_module("mlarr.device").num_gpus():
        raise ValueError("--device gpu needs an NVIDIA GPU, and mlarr finds none")
    return Settings(
        engines, options.rounds, options.device, options.peers_python, options.mxnet_python
    )


def _machine(device: str) -> str:
    cores = f"{len(os.sched_getaffinity(0))} cores of {roofline.processor()}"
    if device == "gpu":
        return f"GPU 0, beside {cores}"
    rate, bandwidth = roofline.peak_rate() / 1e9, roofline.bandwidth() / 1e9
    return f"{cores}: {rate:.0f} GFLOP/s at peak, {bandwidth:.0f} GB/s from memory"


def run(names: list[str], settings: Settings, folder: Path) -> bool:
    results, verdicts = Results.load(folder), set()
    if settings.rounds:
        results.machine = _machine(settings.device)
        print(results.machine, flush=True)
    with contextlib.ExitStack() as stack:
        comparer = Comparer(settings, stack)
        for name in (name for name in names if name in WORKLOADS):
            row = comparer.compare(name)
            print(row.line(), flush=True)
            verdicts.add(row.verdict)
            if settings.rounds:
                rows = results.rows | {name: row}
                results.rows = {each: rows[each] for each in WORKLOADS if each in rows}
                results.save(folder)
    for name in (name for name in names if name in CHECKS and settings.rounds):
        checks = results.checks[name] = []
        for text, is_met in CHECKS[name](settings):
            checks.append(Check(text, is_met))
            print(checks[-1].line(), flush=True)
            verdicts.add(checks[-1].verdict)
        results.save(folder)
    return verdicts <= {"met", "ran"}


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    try:
        settings = _settings(options)
        names = select(options.names or (["dense"] if options.device == "gpu" else []))
        if options.device == "gpu" and not set(names) <= set(select(["dense"])):
            raise ValueError("--device gpu runs only the dense workloads")
    except ValueError as error:
        parser.error(str(error))
    folder = options.output or HERE.parent / "build" / "benchmarks" / options.device
    if options.list:
        for name in names:
            print(f"{name:26} {WORKLOADS[name].title if name in WORKLOADS else ''}".rstrip())
    elif options.publish:
        results = Results.load(folder)
        if not results.rows:
            parser.error(f"{folder} holds no results")
        results.publish()
    else:
        # Every engine sizes its thread pool by the cores that it may run on.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
        return 0 if run(names, settings, folder) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
