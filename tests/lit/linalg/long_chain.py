"""Prints a chain of additions, which all add one operand ("ops") or each its own ("operands")."""

import sys

kind, length = sys.argv[1], int(sys.argv[2])
count = length if kind == "operands" else 1
tensor = "tensor<?xf32>"

arguments = ", ".join(f"%operand{number}: {tensor}" for number in range(count))
print(f"func.func @chain(%sum0: {tensor}, {arguments}) -> {tensor} {{")
for step in range(length):
    operands = f"%sum{step}, %operand{step % count}"
    print(f"%sum{step + 1} = mlarr.add {operands} : ({tensor}, {tensor}) -> {tensor}")
print(f"return %sum{length} : {tensor}\n}}")
