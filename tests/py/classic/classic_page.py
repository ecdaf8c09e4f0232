"""Writes docs/classic-ops.md: tools/dev run python tests/py/classic/classic_page.py"""

import collections
from pathlib import Path

from mlarr import _classic
from mlarr._classic.attributes import to_text
from mlarr._classic.table import REQUIRED

PAGE = Path(__file__).parents[3] / "docs" / "classic-ops.md"

HEAD = """\
# Classic operators

This page is generated from the operator table by \
`tools/dev run python tests/py/classic/classic_page.py`.

These are the operators of [`nd`](classic.md), `sym` and symbol files. A name that starts with \
`_contrib_`, `_image_`, `_linalg_` or `_random_` is also in that namespace, without the prefix; \
other names with an underscore are in `nd._internal`. Inputs in brackets are optional, and those \
in italics are states that the operator writes. Attributes in brackets are accepted and cannot \
change a result.
"""


def inputs_of(operator):
    def marked(name):
        if name in operator.auxiliary:
            return f"*{name}*"
        return name if name in operator.required_inputs else f"[{name}]"

    return "any number" if operator.is_variadic else ", ".join(map(marked, operator.inputs))


def attributes_of(operator):
    given = [
        name if each.default is REQUIRED else f"{name}={to_text(each.default)}"
        for name, each in operator.attributes.items()
    ]
    return ", ".join([*given, *filter(None, [operator.count]), *map("[{}]".format, operator.hints)])


def render():
    # Operators that take the same arguments share a line.
    families = collections.defaultdict(lambda: collections.defaultdict(list))
    for name, operator in sorted(_classic.OPERATORS.items(), key=lambda item: item[0].lower()):
        package, _, family = operator.function.__module__.rpartition(".")
        if package == _classic.__name__ and name == operator.name and not name.startswith("_np"):
            aliases = "".join(f" or `{alias}`" for alias in operator.names[1:])
            arguments = inputs_of(operator), attributes_of(operator)
            families[family][arguments].append(f"`{name}`{aliases}")
    parts = [HEAD]
    for family, lines in sorted(families.items()):
        rows = [f"| {', '.join(names)} | {' | '.join(cells)} |" for cells, names in lines.items()]
        table = "\n".join(["| Operators | Inputs | Attributes |", "|---|---|---|", *rows])
        parts.append(f"## {family.title()}\n\n{table}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render())
