"""Blocks: functions that own parameters and other blocks."""

from __future__ import annotations

import functools
import importlib
import inspect
import weakref
from collections.abc import Callable
from typing import Any, Self

import mlarr
from mlarr import error
from mlarr._core import modes
from mlarr._core.arrays import unwrapped
from mlarr._jit.function import Jitted
from mlarr.device import current_device
from mlarr.gluon import _changes, _hooks
from mlarr.gluon._hooks import Hook, HookHandle
from mlarr.gluon._kinds import are_np, as_np, calling, is_nd, is_symbol, on_np, tensors_in
from mlarr.gluon._last_call import NO_CALL, remembered, with_zeros
from mlarr.gluon._parameter_dict import ParameterDict
from mlarr.gluon._stored import StoredTree

__all__ = ["Block", "HybridBlock", "on_np"]

# MXNet's settings for its executor. They change no result, and the compiler decides these things.
_HINTS = {
    "backward_bulk_size",
    "clear",
    "forward_bulk_size",
    "inline_limit",
    "partition_if_dynamic",
    "static_alloc",
}
_CPU_BACKENDS = (None, "MKLDNN", "ONEDNN")


def _symbolic() -> Any:
    return importlib.import_module("mlarr.gluon._symbolic")


class Block(StoredTree):
    """A subclass defines `forward`. Blocks and parameters that are its attributes belong to it.

    As in MXNet 1.x, `prefix` starts the names of its parameters, and those in `params` are shared.
    """

    _ran_on_nd: bool | None = None

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self._forward_pre_hooks: _hooks.Hooks = {}
        self._forward_hooks: _hooks.Hooks = {}

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise error.NotImplementedError(f"{type(self).__name__} must define forward")

    def infer_shape(self, *args: Any) -> None:
        """Set the shapes of this block's deferred parameters from the arguments of a call."""

    def hybridize(self, active: bool = True, **options: Any) -> None:
        """Have each outermost `HybridBlock` in this one compiled as a whole."""
        for child in self._children.values():
            child.hybridize(active, **options)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            before, after = self._forward_pre_hooks, self._forward_hooks
        except AttributeError:
            raise error.MXNetError(
                f"{type(self).__name__}: call super().__init__() first"
            ) from None
        if not (args or kwargs) and self._is_child and self._needs_input():
            # MXNet 2.0's `_children` holds weak references, which containers call for the blocks.
            return self
        for hook in [*before.values()] if before else ():
            hook(self, args)
        result = self._dispatch(args, kwargs)
        for hook in [*after.values()] if after else ():
            hook(self, args, result)
        return result

    def _needs_input(self) -> bool:
        function, given = self.forward, 0
        if getattr(self, "_is_hybrid_forward", False):
            function, given = self.hybrid_forward, 1 + len(self._reg_params)  # type: ignore[attr-defined]
        try:
            inspect.signature(function).bind(*[None] * given)
        except TypeError:
            return True
        return type(self).forward is Block.forward

    def _dispatch(self, args: Any, kwargs: Any) -> Any:
        """Run in the kind, and on the device, of the first array."""
        if args and not kwargs and are_np(args):
            runs_on_nd, device = False, args[0]._device
        elif not (tensors := tensors_in((*args, *kwargs.values()))):
            return self._call(args, kwargs)
        elif not any(map(is_symbol, tensors)):
            runs_on_nd, device = is_nd(tensors[0]), unwrapped(tensors[0])._device
        elif all(map(is_symbol, tensors)):
            return self._call_on_symbols(args, kwargs)
        else:
            raise error.TypeError(f"{type(self).__name__}: got both symbols and arrays")
        outer = calling.is_nd
        if outer is None and self._ran_on_nd is not runs_on_nd:
            self._remember_kind(runs_on_nd)
        calling.is_nd = runs_on_nd
        calling.depth += 1
        outer_block, calling.block = calling.block, self
        outer_layer = modes.current.layer
        role = (outer_block is not None and self._role) or type(self).__name__
        modes.current.layer = outer_layer + ("" if outer_layer[-1:] in ":" else ".") + role
        try:
            if device is None or device is current_device():
                return self._call(args, kwargs)
            with device:
                return self._call(args, kwargs)
        finally:
            calling.is_nd, calling.block, modes.current.layer = outer, outer_block, outer_layer
            calling.depth -= 1

    def _remember_kind(self, runs_on_nd: bool) -> None:
        for _, block in self._blocks():
            block._ran_on_nd = runs_on_nd
            for parameter in block._own_parameters().values():
                parameter._is_nd = runs_on_nd

    def _call(self, args: Any, kwargs: Any) -> Any:
        return self._run(*args, **kwargs)

    def _call_on_symbols(self, args: Any, kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def _finish_init(self, *args: Any) -> None:
        """Initialize the parameters that waited for the first arguments."""
        waiting = [each for each in self._names.params.values() if each._pending is not None]
        if waiting and not all(each._has_shape() for each in waiting):
            self.infer_shape(*as_np(args))
        for parameter in waiting:
            parameter._finish_deferred_init()

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        self._finish_init(*args)
        self._depend()
        result = self.forward(*args, **kwargs)
        if isinstance(result, (list, tuple)) and len({*map(is_nd, tensors_in(result))}) > 1:
            raise error.TypeError(
                f"{type(self).__name__}: forward returned both np and nd arrays;"
                " use as_np_ndarray() or as_nd_ndarray()"
            )
        return result

    def register_forward_pre_hook(self, hook: Hook) -> HookHandle:
        """Call `hook(block, args)` before each call."""
        handle = HookHandle()
        handle.attach(self._forward_pre_hooks, hook)
        return handle

    def register_forward_hook(self, hook: Hook) -> HookHandle:
        """Call `hook(block, args, result)` after each call."""
        handle = HookHandle()
        handle.attach(self._forward_hooks, hook)
        return handle

    def register_op_hook(self, callback: Hook | None, monitor_all: bool = False) -> None:
        """Call `callback(name, layer's class, array)` for each layer's outputs; None stops that.

        With `monitor_all`, it also gets their inputs and parameters.
        """
        for _, block in self._blocks():
            block._forward_hooks.pop("monitor", None)
            if callback is not None and (block._reg_params or not block._children):
                hook = functools.partial(_hooks.monitor, callback, monitor_all)
                block._forward_hooks["monitor"] = hook
        _changes.advance()

    def summary(self, *inputs: Any) -> None:
        """Run the block, and print each layer's output shape and number of parameters."""
        print(_hooks.summary(self, inputs))


class _WeakRun:
    """A block's `_run`, without the cycle that would hold the parameters of a dropped block."""

    def __init__(self, block: Block) -> None:
        self._block: Callable[[], Any] = weakref.ref(block)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._block()._run(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _WeakRun, (self._block(),)


class HybridBlock(Block):
    """A block that can be compiled as a whole.

    A subclass defines `forward`, or as in MXNet 1.x `hybrid_forward(F, x, ..., **params)`, which
    gets `mlarr.nd` as `F` and the values of the block's parameters by attribute name.
    """

    _compiled: Jitted | None = None
    _remembered = NO_CALL
    # Whether a block below this one has a hook, and when that was found.
    _watched = (False, -1)
    # The built-in layer's `forward` that a subclass's `hybrid_forward` has replaced.
    _builtin_forward: Callable[..., Any] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        owner = next(each for each in cls.__mro__ if "forward" in vars(each))
        is_builtin = owner not in (HybridBlock, cls) and owner.__module__.startswith("mlarr.")
        if is_builtin and "hybrid_forward" in vars(cls):
            cls._builtin_forward = vars(owner)["forward"]
            cls.forward = HybridBlock.forward  # type: ignore[method-assign]

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        if self._compiled is not None:
            twin._compiled = Jitted(_WeakRun(twin), self._compiled._static_shapes)
        return twin

    @property
    def _active(self) -> bool:
        """Whether it is hybridized. Packages read this, since MXNet has no public name for it."""
        return self._compiled is not None

    @property
    def _is_hybrid_forward(self) -> bool:
        return type(self).hybrid_forward is not HybridBlock.hybrid_forward

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if not self._is_hybrid_forward:
            return super().forward()
        if any(map(is_symbol, tensors_in(args))):
            return self._call_on_symbols(args, kwargs)
        self._finish_init(*args)
        values = {name: parameter.data() for name, parameter in self._reg_params.items()}
        return self.hybrid_forward(mlarr.nd, *args, **kwargs, **values)

    def hybrid_forward(self, F: Any, *args: Any, **kwargs: Any) -> Any:
        """Run a built-in layer, with the given arrays as its parameters."""
        forward = type(self)._builtin_forward or type(self).forward
        if forward is HybridBlock.forward:
            return Block.forward(self)
        code = inspect.unwrap(forward).__code__
        count = len(args) if code.co_flags & inspect.CO_VARARGS else code.co_argcount - 1
        given = dict(zip(self._reg_params, args[count:], strict=False))
        given |= {name: kwargs.pop(name) for name in self._reg_params if name in kwargs}
        outer = calling.stand_ins
        calling.stand_ins = {self._reg_params[name]: as_np(x) for name, x in given.items()}
        try:
            return forward(self, *args[:count], **kwargs)
        finally:
            calling.stand_ins = outer

    def infer_shape(self, *args: Any) -> None:
        """Set the shapes of deferred parameters. For `hybrid_forward`, its operators tell them."""
        if self._is_hybrid_forward:
            with modes.tracing(None):
                shapes = _symbolic().infer_shapes(self, args)
            for parameter, shape in shapes.items():
                parameter.shape = shape

    def hybridize(self, active: bool = True, **options: Any) -> None:
        """Run `forward`, and its gradient, each as one compiled program. Drops earlier traces.

        `static_shape=True` compiles a program for each shape of the arguments, where the default
        turns to one for all sizes of an axis that changes.
        """
        if unknown := options.keys() - _HINTS - {"backend", "static_shape"}:
            raise error.TypeError(f"hybridize: unknown options {sorted(unknown)}")
        if options.get("backend") not in _CPU_BACKENDS:
            raise error.NotImplementedError(f"hybridize: no backend {options['backend']!r}")
        is_static = bool(options.get("static_shape"))
        self._compiled = Jitted(_WeakRun(self), is_static) if active else None
        super().hybridize(active, **options)

    def optimize_for(self, x: Any, *args: Any, **options: Any) -> None:
        """`hybridize`, and be ready to `export` for arguments like these."""
        self.hybridize(**options)
        self._remember((x, *args), {})

    def export(self, path: Any, epoch: int = 0, remove_amp_cast: bool = True) -> Any:
        """Write `<path>-symbol.json` and `<path>-<epoch>.params`, which MXNet reads too."""
        return _symbolic().export(self, path, epoch, remove_amp_cast)

    def _as_symbol(self) -> tuple[Any, dict[str, Any]]:
        return _symbolic().as_symbol(self)

    def _call_on_symbols(self, args: Any, kwargs: Any) -> Any:
        return _symbolic().call(self, args, kwargs)

    def _remember(self, args: Any, kwargs: Any) -> None:
        vars(self)["_remembered"] = remembered(args, kwargs)

    def _last_call(self) -> Any:
        """Zeros like the arguments of the last outermost call, as (args, kwargs); or None."""
        return with_zeros(self._remembered)

    def _call(self, args: Any, kwargs: Any) -> Any:
        if modes.current.trace is None and (self._compiled is not None or calling.depth == 1):
            self._remember(args, kwargs)
            if self._compiled is not None and not self._has_hooks_below():
                return self._compiled(*args, **kwargs)
        return self._run(*args, **kwargs)

    def _has_hooks_below(self) -> bool:
        """Hooks need real arrays on every call, so the blocks above them are not compiled."""
        if self._watched[1] != _changes.epoch:
            below = [block for path, block in self._blocks() if path]
            found = any(each._forward_hooks or each._forward_pre_hooks for each in below)
            self._watched = (found, _changes.epoch)
        return self._watched[0]
