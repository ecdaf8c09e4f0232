"""Lowers a module with a user's options and steps. Importing this module loads MLIR."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._compile import driver
from mlarr._core.arguments import check_choice

if TYPE_CHECKING:
    from mlir import ir

# A pass pipeline, a transform script, or a function that changes the module.
type Step = str | Callable[[ir.Module], object]

_WORD = re.compile(r"[\w.+-]+")
_SCRIPT_ENTRY = "__transform_main"

_ir = importlib.import_module("mlir.ir")
_passmanager = importlib.import_module("mlir.passmanager")


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What to do differently, by stage."""

    options: Mapping[str, Mapping[str, str]] = dataclasses.field(default_factory=dict)
    steps: tuple[tuple[str, Step], ...] = ()

    def with_options(self, stage: str, options: Mapping[str, Any]) -> Recipe:
        check_choice(stage, driver.PIPELINES, "with_options", "stage")
        given = {name.replace("_", "-"): _option_text(value) for name, value in options.items()}
        for name, text in given.items():
            if name == "target" or not (_WORD.fullmatch(name) and _WORD.fullmatch(text)):
                raise error.ValueError(
                    f"with_options: an option is a word or a number, and `lower` sets the target;"
                    f" got {name}={text!r}"
                )
        merged = {**self.options, stage: {**self.options.get(stage, {}), **given}}
        recipe = dataclasses.replace(self, options=merged)
        with driver.compiler(), _blaming(f"with_options: {stage!r} does not take {given}"):
            _parse(recipe._pipeline(stage, "x86-64-v2"))
        return recipe

    def after(self, stage: str, step: Step) -> Recipe:
        check_choice(stage, ("mlarr", *driver.PIPELINES), "after", "stage")
        if not (isinstance(step, str) or callable(step)):
            raise error.TypeError(
                f"after: a step is a pass pipeline, a transform script or a function, got {step!r}"
            )
        return dataclasses.replace(self, steps=(*self.steps, (stage, step)))

    def lower(self, module: ir.Module, last_stage: str, target: str) -> ir.Module:
        """Take `module` to `last_stage`, and through the steps that follow it."""
        with driver.compiler():
            for stage in ("mlarr", *driver.PIPELINES):
                if stage != "mlarr":
                    with _blaming(f"lower: the stage {stage!r} fails on the changed program"):
                        _parse(self._pipeline(stage, target)).run(module.operation)
                for step in (step for after, step in self.steps if after == stage):
                    with _blaming(f"lower: the step after {stage!r} fails"):
                        _apply(step, module)
                        module.operation.verify()
                if stage == last_stage:
                    break
        return module

    def _pipeline(self, stage: str, target: str) -> str:
        name, _, own = driver.pipelines_for(target)[stage].partition("{")
        options = (f"{key}={text}" for key, text in self.options.get(stage, {}).items())
        return f"{name}{{{' '.join([own.removesuffix('}'), *options]).strip()}}}"


def _option_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@contextlib.contextmanager
def _blaming(message: str) -> Iterator[None]:
    """What a user changed is no fault of the compiler."""
    try:
        yield
    except (_ir.MLIRError, _Refused) as cause:
        raise error.ValueError(f"{message}: {cause}") from None


class _Refused(Exception):
    """Tells MLIR's ValueErrors from those of a user's function."""


def _parse(pipeline: str) -> Any:
    is_anchored = pipeline.lstrip().startswith("builtin.module(")
    try:
        return _passmanager.PassManager.parse(
            pipeline if is_anchored else f"builtin.module({pipeline})"
        )
    except ValueError as cause:
        raise _Refused(str(cause).strip()) from None


def _apply(step: Step, module: ir.Module) -> None:
    if callable(step):
        step(module)
    elif "transform.named_sequence" in step:
        _transform(step, module)
    else:
        _parse(step).run(module.operation)


def _transform(text: str, module: ir.Module) -> None:
    interpreter = importlib.import_module("mlir.dialects.transform.interpreter")
    script = _ir.Module.parse(text)
    symbols = _ir.SymbolTable(script.operation)
    if _SCRIPT_ENTRY not in symbols:
        raise _Refused(f"a transform script needs the sequence @{_SCRIPT_ENTRY}")
    try:
        interpreter.apply_named_sequence(module, symbols[_SCRIPT_ENTRY], script)
    except ValueError as cause:
        raise _Refused(str(cause).strip()) from None
