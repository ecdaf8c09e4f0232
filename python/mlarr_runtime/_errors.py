"""Every error is an MXNetError and also the builtin that a NumPy user would catch."""

from typing import Any


class MXNetError(RuntimeError):
    """The base of all errors that this package raises."""

    __module__ = "mlarr_runtime"


_classes: dict[type[Exception], type[MXNetError]] = {RuntimeError: MXNetError}


def _make_class(builtin: type[Exception]) -> type[MXNetError]:
    def reduce(self: Exception) -> tuple[Any, ...]:
        # The class has no importable name, yet errors must cross between processes.
        return error, (builtin, *self.args)

    members = {"__module__": MXNetError.__module__, "__reduce__": reduce}
    return type(builtin.__name__, (builtin, MXNetError), members)


def error(builtin: type[Exception], *arguments: object) -> MXNetError:
    """An MXNetError that is also a `builtin`."""
    kind = _classes.get(builtin) or _classes.setdefault(builtin, _make_class(builtin))
    return kind(*arguments)


def file_error(number: int, message: str) -> MXNetError:
    """An MXNetError that is also the subclass of OSError for the errno `number`."""
    return error(type(OSError(number, message)), number, message)
