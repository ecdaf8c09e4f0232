"""A block as the owner of parameters and other blocks."""

from __future__ import annotations

import contextlib
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from mlarr import error
from mlarr.gluon import _saving
from mlarr.gluon._changes import Versioned
from mlarr.gluon._naming import Names
from mlarr.gluon._parameter_dict import ParameterDict
from mlarr.gluon._replicas import Devices
from mlarr.gluon.parameter import Init, Parameter

if TYPE_CHECKING:
    from mlarr.gluon.block import Block


class Tree(Versioned):
    _is_child = False
    # Its name in the last block that took it.
    _role = ""

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        self._names = Names(prefix, params, self._alias())
        self._reg_params: dict[str, Parameter] = {}
        self._children: dict[str, Block] = {}

    def _alias(self) -> str:
        """The stem of the default prefix."""
        return type(self).__name__.lower()

    def __setattr__(self, name: str, value: Any) -> None:
        members = vars(self)
        if "_children" not in members:
            if isinstance(value, Tree | Parameter):
                raise error.MXNetError(f"{type(self).__name__}: call super().__init__() first")
        elif name in self._children or name in self._reg_params:
            kind = Tree if name in self._children else Parameter
            if not isinstance(value, kind | None):
                raise error.TypeError(
                    f"{type(self).__name__}: {name} is a {'block' if kind is Tree else 'parameter'}"
                    f" and cannot become a {type(value).__name__}"
                )
            self._replace(name, value)
        elif isinstance(value, Tree | Parameter):
            self._replace(name, value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._replace(name, None)

    def _replace(self, name: str, member: Any) -> None:
        own, earlier = self._names.params, self._reg_params.get(name)
        if earlier is not None and [*self._reg_params.values()].count(earlier) == 1:
            for key in [key for key, each in own.items() if each is earlier]:
                del own[key]
        if isinstance(member, Tree):
            self.register_child(member, name)  # type: ignore[arg-type]
        elif member is None:
            self._children.pop(name, None)
            self._reg_params.pop(name, None)
        else:
            self._reg_params[name] = member
            if member not in own.values():
                own[name] = member
        self._changed()

    def __repr__(self) -> str:
        lines = "".join(f"({name}): {child!r}\n" for name, child in self._children.items())
        return f"{type(self).__name__}({lines and chr(10)}{textwrap.indent(lines, '  ')})"

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Own a block that is not an attribute."""
        if not isinstance(block, Tree):
            raise error.TypeError(f"register_child: expected a Block, got {block!r}")
        if any(each is self for _, each in block._blocks()):
            raise error.ValueError(f"register_child: {type(self).__name__} cannot contain itself")
        if name is None:
            numbers = map(str, range(len(self._children), 2 * len(self._children) + 1))
            name = next(number for number in numbers if number not in self._children)
        self._children[name], block._is_child, block._role = block, True, name
        self._changed()

    # Names.

    @property
    def prefix(self) -> str:
        return self._names.prefix

    _prefix = prefix  # As GluonCV reads it.

    @property
    def name(self) -> str:
        return self.prefix.removesuffix("_")

    @property
    def params(self) -> ParameterDict:
        """The parameters of this block, without those of its children."""
        return self._names.params

    def name_scope(self) -> contextlib.AbstractContextManager[None]:
        """Blocks that are made in this scope get this one's prefix before their own."""
        self._names.are_used = True
        return self._names.scope()

    def _child_scope(self) -> contextlib.AbstractContextManager[None]:
        """`name_scope` for built-in layers, which leaves the keys of `collect_params` alone."""
        return self._names.scope()

    def _parameter(self, name: str, **options: Any) -> Parameter:
        """`params.get` for built-in layers, which leaves the keys of `collect_params` alone."""
        own = self._names.params
        own._has_names_as_keys = self._names.are_used
        return own._obtain(name, own.prefix + name if self._names.are_used else name, options)

    # All parameters.

    def _blocks(self, path: str = "") -> Iterator[tuple[str, Any]]:
        """This block and all below it, each with the start of its parameters' paths."""
        yield path, self
        for name, child in self._children.items():
            yield from child._blocks(f"{path}{name}.")

    def _own_parameters(self) -> dict[str, Parameter]:
        own, attributes = self._names.params, set(self._reg_params.values())
        others = {k.removeprefix(own.prefix): p for k, p in own.items() if p not in attributes}
        return {**self._reg_params, **others}

    def _paths(self) -> dict[str, Parameter]:
        return {
            path + name: parameter
            for path, block in self._blocks()
            for name, parameter in block._own_parameters().items()
        }

    def collect_params(self, select: str | None = None) -> ParameterDict:
        """All parameters, or those whose path or name matches the pattern `select`.

        The keys are paths, such as "0.weight". In a net that uses `name_scope`, `prefix` or
        `params.get`, they are names, such as "dense0_weight". Either finds a parameter.
        """
        blocks = [block for _, block in self._blocks()]
        for block in blocks:
            block._warn_of_loose_blocks()
        result = ParameterDict(self.params.prefix)
        result._has_names_as_keys = any(
            each._names.are_used or each.params._has_names_as_keys for each in blocks
        )
        result._paths = paths = self._paths()
        keyed = _saving.by_name(paths) if result._has_names_as_keys else paths
        if select:
            try:
                pattern = re.compile(select)
            except (re.error, TypeError) as cause:
                raise error.ValueError(f"collect_params: bad pattern {select!r}: {cause}") from None
            chosen = {
                each
                for path, each in paths.items()
                # A bare name such as "weight" would match in every block.
                if pattern.match(path) or (pattern.match(each.name) and "_" in each.name)
            }
            keyed = {
                key: each for key, each in keyed.items() if each in chosen or pattern.match(key)
            }
        result.update(keyed)
        return result

    def _warn_of_loose_blocks(self) -> None:
        owned = {id(block) for _, block in self._blocks()} if self._children else set()

        def is_loose(value: Any, depth: int = 0) -> bool:
            if isinstance(value, Tree):
                return depth > 0 and id(value) not in owned and bool(value._paths())
            items = value.values() if isinstance(value, dict) else value
            is_container = isinstance(value, list | tuple | dict) and depth < 4
            return is_container and any(is_loose(each, depth + 1) for each in items)

        for name, value in vars(self).items():
            if name != "_children" and is_loose(value):
                warnings.warn(
                    f"the blocks in {type(self).__name__}.{name} will not be trained;"
                    " put them in a Sequential, or call register_child",
                    stacklevel=3,
                )

    def share_parameters(self, shared: Mapping[str, Parameter] | None) -> Self:
        """Use another block's parameters, given by path, in place of this one's."""
        if shared is None:
            return self
        if not isinstance(shared, Mapping) or not all(
            isinstance(each, Parameter) for each in shared.values()
        ):
            raise error.ValueError(f"share_parameters: expected parameters by path, got {shared!r}")
        paths = getattr(shared, "_paths", None) or {}
        prefix = getattr(shared, "prefix", "")
        offered = {key.removeprefix(prefix): each for key, each in shared.items()}
        offered |= {path: each for path, each in paths.items() if each in offered.values()}
        taken = set()
        for path, block in self._blocks():
            for name in [name for name in block._reg_params if path + name in offered]:
                setattr(block, name, offered[path + name])
                taken.add(offered[path + name])
        if unused := [key for key, each in shared.items() if each not in taken]:
            warnings.warn(f"this block has no place for {_saving.listed(unused)}", stacklevel=2)
        return self

    def apply(self, fn: Callable[[Any], Any]) -> Self:
        """Call `fn` on each block, children first."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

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
        self.collect_params().initialize(init, device, verbose, force_reinit, ctx=ctx)

    def zero_grad(self) -> None:
        for parameter in set(self._paths().values()):
            parameter.zero_grad()

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute, such as "grad_req" or "lr_mult", of each parameter."""
        self.collect_params().setattr(name, value)

    def reset_device(self, device: Devices) -> None:
        """Move the parameters to other devices."""
        self.collect_params().reset_device(device)

    def reset_ctx(self, ctx: Devices) -> None:
        self.reset_device(ctx)

    def cast(self, dtype: Any) -> None:
        """Change the dtype of the parameters."""
        for child in self._children.values():
            child.cast(dtype)
        for parameter in self._own_parameters().values():
            parameter.cast(dtype)
        self._changed()
