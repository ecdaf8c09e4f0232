"""Refuse a binary that embeds a second copy of MLIR's type identities.

Such a binary links and loads, but its casts and trait checks silently fail on the bindings' IR.

usage: check_type_ids.py NM BINARY BINDINGS_LIBRARY
"""

import re
import subprocess
import sys

# The registry of implicit identities, and the explicit ones: TypeIDResolver<T>::id.
_IDENTITY = re.compile(
    r"^(_ZN4mlir6detail(?:22FallbackTypeIDResolver22registerImplicitTypeID\S*"
    r"|14TypeIDResolverI\S*E2idE))$",
    re.MULTILINE,
)


def defined_identities(*nm_command: str) -> set[str]:
    command = [*nm_command, "--defined-only", "--just-symbol-name", "--no-sort"]
    return set(_IDENTITY.findall(subprocess.check_output(command, text=True)))


if __name__ == "__main__":
    nm, binary, bindings = sys.argv[1:]
    upstream = defined_identities(nm, "--dynamic", bindings)
    if not upstream:
        sys.exit(f"{bindings} exports no type identities")
    if copies := sorted(defined_identities(nm, binary) & upstream):
        sys.exit(f"{binary} has its own copy of:\n  " + "\n  ".join(copies))
