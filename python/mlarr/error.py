"""mlarr's exceptions. Each is an `MXNetError` and also the builtin of the same name."""

import builtins

import numpy


class MXNetError(builtins.RuntimeError):
    """The base of every error that mlarr raises."""


class ValueError(MXNetError, builtins.ValueError):
    """A shape, a size or an option is wrong."""


class TypeError(MXNetError, builtins.TypeError):
    """A dtype or an argument's type is wrong."""


class IndexError(MXNetError, builtins.IndexError):
    """An index is out of range or malformed."""


class AttributeError(MXNetError, builtins.AttributeError):
    """An object of this kind lacks the attribute."""


class KeyError(MXNetError, builtins.KeyError):
    """A name or a key is unknown."""

    __str__ = MXNetError.__str__


class MemoryError(MXNetError, builtins.MemoryError):
    """An array does not fit in memory."""


class NotImplementedError(MXNetError, builtins.NotImplementedError):
    """mlarr does not offer this."""


class OSError(builtins.OSError, MXNetError):
    """A file cannot be opened, read or written."""


class FileNotFoundError(builtins.FileNotFoundError, OSError):
    """A file or its folder does not exist."""


class PermissionError(builtins.PermissionError, OSError):
    """A file may not be read or written."""


class AxisError(ValueError, IndexError):
    """An axis is out of range. As in NumPy, it is both a ValueError and an IndexError."""


class SparseIndexError(ValueError, IndexError):
    """An index that is given for a sparse array lies outside its shape."""


class AssertionError(ValueError, builtins.AssertionError):
    """A misuse that MXNet reports with `assert`, so that programs catch it by that name."""


class UserWarning(ValueError, builtins.UserWarning):
    """A misuse for which MXNet raises a `UserWarning`."""


class MaskError(IndexError, TypeError):
    """A boolean index has the wrong shape. NumPy raises an IndexError, and MXNet either."""


class LinAlgError(ValueError, numpy.linalg.LinAlgError):
    """A matrix is not square, singular, or otherwise unfit for a factorization."""


class TracingError(TypeError):
    """Python code needs a value that is not known while a function is traced."""


class StorageFallbackWarning(UserWarning):
    """An op has no sparse form for its operands, so it runs on dense copies."""


class InternalError(MXNetError):
    """The compiler failed on a valid program."""
