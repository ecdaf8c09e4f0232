"""What a run found, as lines, JSON, Markdown and a plot."""

import json
import math
import re
from dataclasses import asdict, dataclass, field
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
PLOT = "performance.svg"
ENGINE_TITLES = {
    "torch": "PyTorch",
    "torch_compile": "torch.compile",
    "jax": "JAX",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "mxnet": "MXNet",
    "onnxruntime": "ONNX Runtime",
}


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:#.3g}".rstrip(".") + f" {unit}"


@dataclass
class Row:
    """The times of one workload."""

    name: str
    title: str
    target: float
    peak_share: float = 0
    seconds: dict[str, float] = field(default_factory=dict)
    rounds: dict[str, list[float]] = field(default_factory=dict)
    layouts: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    roofline_share: float | None = None
    # Engines that failed or disagree.
    faults: list[str] = field(default_factory=list)

    @property
    def rival(self) -> str | None:
        peers = [engine for engine in self.seconds if engine != "mlarr"]
        return min(peers, key=self.seconds.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        if self.rival is None or "mlarr" not in self.seconds:
            return None
        return self.seconds[self.rival] / self.seconds["mlarr"]

    @property
    def verdict(self) -> str:
        if self.faults:
            return "FAILED"
        if self.ratio is None:
            return "ran"
        is_met = self.ratio >= self.target and (self.roofline_share or 0) >= self.peak_share
        return "met" if is_met else "MISSED"

    def goal(self) -> str:
        return f"{self.target:g}×" + (f", {self.peak_share:.0%} of peak" if self.peak_share else "")

    def line(self) -> str:
        ratio = f"{self.ratio:5.2f}× (target {self.goal()})" if self.ratio else ""
        share = f"{self.roofline_share:4.0%} of roofline" if self.roofline_share else ""
        times = ", ".join(
            f"{engine} {duration(self.seconds[engine])} {self.layouts.get(engine, '')}".rstrip()
            for engine in sorted(self.seconds, key=lambda e: (e != "mlarr", self.seconds[e]))
        )
        details = "; ".join(filter(None, [times, *self.faults]))
        return f"{self.verdict:6} {self.name:26} {ratio:21} {share:16}  {details}".rstrip()


@dataclass
class Check:
    """A figure that has a limit instead of a peer."""

    text: str
    is_met: bool

    @property
    def verdict(self) -> str:
        return "met" if self.is_met else "MISSED"

    def line(self) -> str:
        return f"{self.verdict:6} {self.text}"


@dataclass
class Results:
    """A later run replaces what it measures again, so a table can be taken in pieces."""

    machine: str = ""
    rows: dict[str, Row] = field(default_factory=dict)
    checks: dict[str, list[Check]] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> "Results":
        if not (folder / "results.json").exists():
            return cls()
        saved = json.loads((folder / "results.json").read_text())
        rows = {name: Row(**row) for name, row in saved["rows"].items()}
        checks = {name: [Check(**x) for x in group] for name, group in saved["checks"].items()}
        return cls(saved["machine"], rows, checks)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "results.json").write_text(json.dumps(asdict(self), indent=1))
        (folder / "results.md").write_text(self.markdown())
        (folder / PLOT).write_text(self.plot())

    def publish(self) -> None:
        """Replaces the figures of docs/performance.md."""
        page = DOCS / "performance.md"
        between = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)
        page.write_text(between.sub(lambda _: self.markdown(), page.read_text()))
        (DOCS / PLOT).write_text(self.plot())

    def _compared(self) -> list[tuple[Row, str, float]]:
        return [
            (row, row.rival, row.ratio) for row in self.rows.values() if row.rival and row.ratio
        ]

    def markdown(self) -> str:
        versions = sorted({each for row in self.rows.values() for each in row.versions.values()})
        lines = [f"{self.machine}. {', '.join(versions)}.", "", f"![Speed ratios]({PLOT})", ""]
        lines += ["| Work | mlarr | Fastest peer | Speed over it | Target | Of roofline |"]
        lines += ["|---" * 6 + "|"]
        for row, rival, ratio in self._compared():
            cells = [
                row.title.replace("*", r"\*"),
                duration(row.seconds["mlarr"]),
                f"{ENGINE_TITLES[rival]} {duration(row.seconds[rival])}",
                f"{ratio:.2f}×",
                row.goal() + ("" if row.verdict == "met" else f" **{row.verdict.lower()}**"),
                f"{row.roofline_share:.0%}" if row.roofline_share else "",
            ]
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
        lines += [f"- **Failed**: {r.title}: {x}" for r in self.rows.values() for x in r.faults]
        for check in (check for group in self.checks.values() for check in group):
            lines.append(f"- {'' if check.is_met else '**Missed**: '}{check.text}")
        return "\n".join(lines) + "\n"

    def plot(self) -> str:
        """Bars for the ratio, on a log scale with a tick at the target, and for the roofline."""
        rows, step, top, roofline = self._compared(), 14, 40, 640
        height = top + step * len(rows) + 6

        def place(ratio: float) -> int:
            return round(340 + 80 * math.log2(min(max(ratio, 0.25), 8)))

        def bar(start: float, end: float, y: int, colour: str, thickness: int = 10) -> str:
            box = f'x="{min(start, end):.0f}" width="{abs(end - start):.0f}" height="{thickness}"'
            return f'<rect y="{y}" {box} fill="{colour}"/>'

        def text(x: float, y: int, words: str, anchor: str = "middle") -> str:
            return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

        parts = [bar(0, 800, 0, "white", height)]
        parts += [text(380, 14, "Speed over the fastest peer"), text(690, 14, "Share of roofline")]
        ticks = [(place(2.0**power), f"{2.0**power:g}×") for power in range(-2, 4)]
        for x, label in [*ticks, (roofline, "0"), (roofline + 100, "100%")]:
            parts += [bar(x, x + 1, top - 4, "#ccc", height - top), text(x, top - 8, label)]
        for index, (row, _, ratio) in enumerate(rows):
            y, target = top + step * index, place(row.target)
            parts += [
                text(172, y + 9, row.name, "end"),
                bar(place(1), place(ratio), y, "#2a7fb8" if row.verdict == "met" else "#e07b39"),
                bar(target - 1, target + 1, y, "black"),
                bar(roofline, roofline + 100 * min(row.roofline_share or 0, 1.5), y, "#888"),
            ]
        size = f'width="800" height="{height}" font-family="sans-serif" font-size="11"'
        return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
