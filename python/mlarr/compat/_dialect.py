"""Tells a program for MXNet 1.x from one for 2.0 by its source, since they start in other modes."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

# Both are matched against dotted names, in which the program's imports are spelled out.
_GONE_IN_2 = re.compile(
    r"\b(hybrid_forward|name_scope|ParameterDict)$|^mxnet\.(mod|module|metric|rnn)\b"
)
_NEEDS_2 = re.compile(
    r"^mxnet\.(np|npx|numpy|numpy_extension|device|Device|current_device|gluon\.metric)\b"
)
_MOST_FILES = 200


def api_of_file(path: str | None) -> int:
    """2 if the program uses NumPy's interface or 2.0's names, and nothing that 2.0 removed.

    The modules beside it that it imports count too.
    """
    return _api_of(_program(Path(path), Path(path).parent)) if path else 1


def api_of_module(name: str) -> int:
    """As `api_of_file`, for a module under the working folder."""
    root = Path.cwd()
    files = [*_files_of(f"{name}.__main__", root)]
    return _api_of(name for file in files for name in _program(file, root))


def _api_of(names: Iterator[str]) -> int:
    distinct = set(names)
    return (
        2
        if any(map(_NEEDS_2.search, distinct)) and not any(map(_GONE_IN_2.search, distinct))
        else 1
    )


def _program(main: Path, root: Path) -> Iterator[str]:
    files = [main / "__main__.py" if main.is_dir() else main]
    for file in files:
        names, imports = _names_in(file)
        yield from names
        for module in imports:
            folders = file.parents if module.startswith(".") else [main if main.is_dir() else root]
            depth = max(len(module) - len(module.lstrip(".")) - 1, 0)
            for folder in folders[depth : depth + 1]:
                found = [x for x in _files_of(module.lstrip("."), folder) if x not in files]
                files += found[: _MOST_FILES - len(files)]


def _files_of(module: str, folder: Path) -> Iterator[Path]:
    """The files that importing `module` runs."""
    for part in module.split("."):
        folder /= part
        yield from filter(Path.is_file, (Path(f"{folder}.py"), folder / "__init__.py"))


def _names_in(file: Path) -> tuple[list[str], list[str]]:
    """The dotted names that a file uses or defines, and those that it imports."""
    try:
        with warnings.catch_warnings(action="ignore"):
            # Not a pipe, whose contents can be read only once.
            nodes = list(ast.walk(ast.parse(file.read_bytes() if file.is_file() else "")))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return [], []  # Running it will say what is wrong.
    meanings, imports = {}, []
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = ""
            if isinstance(node, ast.ImportFrom):
                package = "." * node.level + (f"{node.module}." if node.module else "")
            for alias in node.names:
                imports.append(package + alias.name)
                meanings[alias.asname or alias.name] = package + alias.name
    names = [node.name for node in nodes if isinstance(node, ast.FunctionDef)]
    names += [_dotted(node, meanings) for node in nodes if isinstance(node, ast.Attribute)]
    return names + imports, imports


def _dotted(node: ast.expr, meanings: dict[str, str]) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value, meanings)}.{node.attr}"
    return meanings.get(node.id, node.id) if isinstance(node, ast.Name) else ""
