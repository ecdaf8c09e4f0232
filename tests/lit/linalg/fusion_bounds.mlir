// RUN: python %S/long_chain.py ops 1000 | mlarr-opt --mlarr-linalg-pipeline | FileCheck %s --check-prefix=OPS --implicit-check-not=linalg.generic
// RUN: python %S/long_chain.py operands 100 | mlarr-opt --mlarr-linalg-pipeline | FileCheck %s --check-prefix=OPERANDS --implicit-check-not=linalg.generic

// Long chains are cut into few nests of bounded size.
// OPS-COUNT-4: linalg.generic
// OPERANDS-COUNT-3: linalg.generic
