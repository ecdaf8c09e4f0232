"""Second names for a package's modules, which import only when they are asked for."""

import importlib
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType


class ModuleAliases:
    """A finder for `sys.meta_path`, and the loader of what it finds."""

    def __init__(self, package: str, aliases: Mapping[str, str]) -> None:
        self._real = {f"{package}.{alias}": f"{package}.{real}" for alias, real in aliases.items()}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self._real else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """A placeholder will do."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._real[module.__name__])
