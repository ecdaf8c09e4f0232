"""Parameters by name."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

from mlarr import error, initializer
from mlarr import numpy as np
from mlarr._core.dtypes import as_dtype
from mlarr.device import Device
from mlarr.gluon import _saving
from mlarr.gluon._replicas import Devices
from mlarr.gluon.parameter import Constant, Init, Parameter


class ParameterDict(dict[str, Parameter]):
    """A dict of parameters that acts on all of them at once.

    `get` makes parameters, with `prefix` before their names, or takes them from `shared`. Besides
    its key, a parameter's name or its path in a block finds it.
    """

    def __init__(self, prefix: str = "", shared: ParameterDict | None = None) -> None:
        if not isinstance(prefix, str):
            raise error.TypeError(f"ParameterDict: prefix must be a string, got {prefix!r}")
        self._prefix = prefix
        self._shared = shared
        self._has_names_as_keys = False
        # Set if `collect_params` made this dict.
        self._paths: dict[str, Parameter] | None = None

    @property
    def prefix(self) -> str:
        return self._prefix

    @property
    def _params(self) -> ParameterDict:
        """1.x programs reach for this, having no other way to add or remove an entry."""
        return self

    def __repr__(self) -> str:
        if not self._has_names_as_keys:
            return super().__repr__()
        lines = "".join(f"  {each}\n" for each in self.values())
        return f"{self._prefix} (\n{lines})".lstrip()

    def __missing__(self, key: str) -> Parameter:
        found = self._find(key)
        if found is None:
            raise error.KeyError(f"no parameter is named {key!r}; {_saving.listed(self)} are")
        return found

    def __contains__(self, key: object) -> bool:
        return self._find(key) is not None

    def _find(self, key: Any) -> Parameter | None:
        found = super().get(key)
        if found is None and self._paths and self._paths.get(key) in self.values():
            return self._paths[key]
        if found is None:
            named = {each for each in self.values() if each.name == key}
            return named.pop() if len(named) == 1 else None
        return found

    def get(self, name: str, default: Any = None, **options: Any) -> Any:
        """The parameter `prefix + name`, which is made with `options` if it is new.

        Without options, the result of `collect_params` answers as any dict does.
        """
        if not options and (self._paths is not None or default is not None):
            return self._find(name) or self._find(self._prefix + name) or default
        if super().get(name) is None:
            self._has_names_as_keys = True
            return self._obtain(name, self._prefix + name, options)
        return _with_options(self[name], options)

    def _obtain(self, name: str, key: str, options: dict[str, Any]) -> Parameter:
        found = self._existing(name)
        made = _with_options(found, options) if found else Parameter(self._prefix + name, **options)
        if made not in self.values():
            self[key] = made
        return made

    def _existing(self, name: str) -> Parameter | None:
        name = self._prefix + name
        return self._find(name) or (self._shared._find(name) if self._shared else None)

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        """The constant `prefix + name`, which is made from `value` if it is new."""
        found = self._existing(name)
        if found is None and value is None:
            raise error.KeyError(f"get_constant: no constant is named {self._prefix + name!r}")
        if value is not None:
            made = Constant(self._prefix + name, value)
            if found is None:
                found = made
            elif not isinstance(found, Constant) or not np.array_equal(found.value, made.value):
                raise error.AssertionError(f"get_constant: {found} exists, with another value")
        assert found is not None
        self._has_names_as_keys = True
        return self.setdefault(found.name, found)

    def update(self, other: Any = (), /, **named: Parameter) -> None:
        """Add parameters. One whose path is taken by another is added under its name."""
        added = {}
        for key, parameter in dict(other, **named).items():
            if isinstance(other, ParameterDict) and super().get(key, parameter) is not parameter:
                key = parameter.name
                if super().get(key, parameter) is not parameter or key in added:
                    raise error.AssertionError(f"update: two parameters are named {key!r}")
            added[key] = parameter
        super().update(added)

    def _distinct(self) -> list[Parameter]:
        return [*dict.fromkeys(self.values())]

    def initialize(
        self,
        init: Init = None,
        device: Devices = None,
        verbose: bool = False,
        force_reinit: bool = False,
        *,
        ctx: Devices = None,
    ) -> None:
        """Give values to the parameters; `init` serves those with no initializer of their own."""
        general = initializer.create(init or "uniform")
        if verbose:
            general.set_verbosity(True)
        kept = {each for each in self.values() if each._data is not None and not force_reinit}
        for parameter in self._distinct():
            if parameter not in kept:
                parameter.initialize(None, device, general, force_reinit, ctx=ctx)
        if kept:
            names = _saving.listed(key for key, each in self.items() if each in kept)
            warnings.warn(f"{names} keep their values; pass force_reinit=True", stacklevel=3)

    def zero_grad(self) -> None:
        for parameter in self._distinct():
            parameter.zero_grad()

    def reset_device(self, device: Devices) -> None:
        """Move the parameters to other devices."""
        for parameter in self._distinct():
            parameter.reset_device(device)

    def reset_ctx(self, ctx: Devices) -> None:
        self.reset_device(ctx)

    def list_device(self) -> list[Device]:
        return [*dict.fromkeys(d for each in self.values() for d in each.list_device())]

    list_ctx = list_device

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute, such as "grad_req" or "lr_mult", of each parameter."""
        for parameter in self._distinct():
            setattr(parameter, name, value)

    def save(self, filename: Any, strip_prefix: str = "") -> None:
        """Write the values under the parameters' names, each without `strip_prefix`."""
        named = _saving.by_name(self)
        for name in named:
            if not name.startswith(strip_prefix):
                raise error.ValueError(f"save: {name!r} does not start with {strip_prefix!r}")
        _saving.save(filename, _saving.by_name(self, strip_prefix), "save")

    def load(
        self,
        filename: Any,
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Read what `save` wrote. `restore_prefix` goes before the names in the file."""
        saved = _saving.read(filename, "load")
        options = (restore_prefix, str(filename), cast_dtype, dtype_source)
        self.load_dict(saved, ctx, allow_missing, ignore_extra, *options)

    def load_dict(
        self,
        param_dict: Mapping[str, Any],
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: str | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """As `load`, from arrays by name. Errors name `filename`."""
        source = "load_dict" if filename is None else f"cannot load {filename!r}"
        saved = _saving.as_saved(param_dict, source)
        namings = [_saving.by_name(self, restore_prefix), dict(self), self._paths or {}]
        options = (allow_missing, ignore_extra, cast_dtype, dtype_source)
        _saving.load(namings, saved, source, ctx, *options)


def _with_options(parameter: Parameter, options: Mapping[str, Any]) -> Parameter:
    """An existing parameter, once it is known to fit what another user asks for."""
    for option, value in options.items():
        present = getattr(parameter, option, getattr(parameter, f"_{option}", None))
        if value is None or option == "allow_deferred_init":
            continue
        if option == "shape" or present is None:
            setattr(parameter, option, value)
        elif present != (as_dtype(value, "get") if option == "dtype" else value):
            raise error.AssertionError(
                f"get: {parameter.name} has {option}={present!r}, but got {value!r}"
            )
    return parameter
