"""Turn TableGen's JSON dump of the ops into a C++ table that needs no MLIR.

Usage: op_table.py RECORDS.json OpTable.inc
"""

import json
import sys
from pathlib import Path
from typing import Any

Record = dict[str, Any]

ATTRIBUTE_KINDS = {
    "BoolAttr": "Bool",
    "I64Attr": "Int",
    "F64Attr": "Float",
    "StrAttr": "String",
    "TypeAttr": "DType",
    "DenseI64ArrayAttr": "Ints",
}


def parameter_kind(constraint: str, name: str, records: dict[str, Record]) -> str | None:
    """Return the C++ ParameterKind, or None for the dynamic half of a list of sizes."""
    if name.startswith("static_"):
        return "Sizes"
    if constraint in ATTRIBUTE_KINDS:
        return ATTRIBUTE_KINDS[constraint]
    record = records[constraint]
    if "Variadic" in record["!superclasses"]:
        return None if record["baseType"]["def"] == "Index" else "Tensors"
    if "Optional" in record["!superclasses"]:
        return "OptionalTensor"
    if "TypeConstraint" in record["!superclasses"]:
        return "Tensor"
    raise SystemExit(f"shape rules cannot read ${name}, which is a {constraint}")


def row(op: Record, records: dict[str, Record]) -> str:
    operands: list[str] = []
    attributes: list[str] = []
    for constraint, name in op["arguments"]["args"]:
        kind = parameter_kind(constraint["def"], name, records)
        if kind is not None:
            group = operands if "Tensor" in kind else attributes
            group.append(f'{{"{name.removeprefix("static_")}", ParameterKind::{kind}}}')
    traits = {trait["def"] for trait in op["traits"]}
    flags = json.dumps(["Mlarr_Broadcasting" in traits, "Mlarr_NonDifferentiable" not in traits])
    return (
        f'{{"{op["opName"]}", "{op["rule"]}", rules::{op["rule"]}, Domain::{op["domain"]}, '
        f"{flags[1:-1]}, {{{', '.join(operands)}}}, {{{', '.join(attributes)}}}, "
        f"storage_rules::{op['storageRule']}, [](Known a, Known b, Known c) "
        f"{{ return (void)a, (void)b, (void)c, {op['zeroIf']}; }}}},\n"
    )


def main(source: str, target: str) -> None:
    records = json.loads(Path(source).read_text())
    ops = [records[name] for name in records["!instanceof"]["Mlarr_RuledOp"]]
    ops.sort(key=lambda op: op["opName"])
    Path(target).write_text("".join(row(op, records) for op in ops))


if __name__ == "__main__":
    main(*sys.argv[1:])
