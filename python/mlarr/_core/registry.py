"""Classes that users may name with a string, such as optimizers."""

from typing import Any

from mlarr._core.arguments import check_choice


class Registry[T]:
    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._classes: dict[str, type[T]] = {}

    def register[C: type](self, cls: C, *aliases: str) -> C:
        """Make `cls` known by its name in lower case."""
        for name in (cls.__name__.lower(), *aliases):
            self._classes[name] = cls
        return cls

    def find(self, name: Any) -> type[T]:
        known = name.lower() if isinstance(name, str) else name
        check_choice(known, sorted(self._classes), "create", self._kind)
        return self._classes[known]

    def create(self, name: str, /, *args: Any, **options: Any) -> T:
        """An instance of the class that is registered as `name`."""
        return self.find(name)(*args, **options)
