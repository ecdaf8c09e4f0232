"""What a Trainer needs of a store, and stores by name."""

from __future__ import annotations

import builtins
import warnings
from typing import Any, ClassVar, NoReturn

from mlarr import error
from mlarr._core.arguments import check_choice
from mlarr._core.files import Path
from mlarr.kvstore import _values

__all__ = ["KVStoreBase", "TestStore", "create"]

# MXNet's names for one machine differ in where sums are computed. Here all are the CPU.
_LOCAL = (
    "local",
    "device",
    "local_update_cpu",
    "local_allreduce_cpu",
    "local_allreduce_device",
)
_DISTRIBUTED = ("dist", "dist_sync", "dist_device_sync", "dist_sync_device")


class KVStoreBase:
    """The base of custom stores. `register` makes one known to `create` and to a Trainer."""

    OPTIMIZER = "optimizer"
    kv_registry: ClassVar[dict[str, builtins.type[KVStoreBase]]] = {}

    @staticmethod
    def register[C: builtins.type[KVStoreBase]](klass: C) -> C:
        """Make the class known by its name in lower case."""
        if not (isinstance(klass, type) and issubclass(klass, KVStoreBase)):
            raise error.TypeError(f"register: expected a subclass of KVStoreBase, got {klass!r}")
        name = klass.__name__.lower()
        if KVStoreBase.kv_registry.get(name, klass) is not klass:
            warnings.warn(f"register: the store {name!r} is replaced", stacklevel=2)
        KVStoreBase.kv_registry[name] = klass
        return klass

    def _lacks(self, name: str) -> NoReturn:
        raise error.NotImplementedError(f"{name}: {self.__class__.__name__} does not offer this")

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """Write rank 0's `value` to `out` on every rank."""
        self._lacks("broadcast")

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """Write the sum of all ranks' values to `out`, or else to the values."""
        self._lacks("pushpull")

    def is_capable(self, capability: str) -> bool:
        """Whether the store offers this. "optimizer" stands for the next three methods."""
        self._lacks("is_capable")

    def set_optimizer(self, optimizer: Any) -> None:
        self._lacks("set_optimizer")

    def save_optimizer_states(self, fname: Path, dump_optimizer: bool = False) -> None:
        self._lacks("save_optimizer_states")

    def load_optimizer_states(self, fname: Path) -> None:
        self._lacks("load_optimizer_states")

    @property
    def type(self) -> str:
        """The name that `create` was given."""
        self._lacks("type")

    @property
    def rank(self) -> int:
        """This process's number, from 0."""
        self._lacks("rank")

    @property
    def num_workers(self) -> int:
        self._lacks("num_workers")


def check_capability(capability: str) -> None:
    check_choice(str(capability).lower(), [KVStoreBase.OPTIMIZER], "is_capable", "capability")


@KVStoreBase.register
class TestStore(KVStoreBase):
    """The smallest custom store: it keeps nothing, and sums within one process."""

    __test__ = False  # For pytest, which goes by the name.

    type = "teststore"
    rank = 0
    num_workers = 1

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        self.pushpull(key, value, out)

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        sources = _values.by_key("pushpull", key, value)
        targets = sources if out is None else _values.by_key("pushpull", key, out)
        with _values.UNRECORDED():
            totals = {name: _values.total(arrays) for name, arrays in sources.items()}
            for name, arrays in targets.items():
                for target in arrays:
                    totals[name].copyto(target)

    @staticmethod
    def is_capable(capability: str) -> bool:
        check_capability(capability)
        return False


def create(name: str = "local") -> Any:
    """A store: "local" or "device" for one process, "dist_sync" for several, or a custom one."""
    if not isinstance(name, str):
        raise error.TypeError(f"create: name must be a string, got {name!r}")
    name = name.lower()
    if name in KVStoreBase.kv_registry:
        return KVStoreBase.kv_registry[name]()
    if name.startswith("dist") and "async" in name:
        raise error.NotImplementedError(
            f"create: {name!r} needs parameter servers, which mlarr does not have; use 'dist_sync'"
        )
    check_choice(name, [*_LOCAL, *_DISTRIBUTED, *KVStoreBase.kv_registry], "create", "name")
    if name in _DISTRIBUTED:
        from mlarr.kvstore._distributed import DistributedStore

        return DistributedStore(name)
    from mlarr.kvstore.kvstore import KVStore

    return KVStore(name)
