include "mlir/Pass/PassBase.td"

class SparsePass<string name> : Pass<name, "mlir::ModuleOp"> {
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::bufferization::BufferizationDialect",
    "mlir::linalg::LinalgDialect", "mlir::math::MathDialect",
    "mlir::memref::MemRefDialect", "mlir::scf::SCFDialect",
    "mlir::sparse_tensor::SparseTensorDialect", "mlir::tensor::TensorDialect",
    "mlir::vector::VectorDialect"
  ];
}

def HideStorage : SparsePass<"mlarr-hide-storage"> {
  let summary = "Take the encodings off all tensors";
  let description = [{
    Those of a function's arguments and results become the attribute
    `mlarr.storage`. Derivatives and decompositions then see only elements.
  }];
}

def InferStorage : SparsePass<"mlarr-infer-storage"> {
  let summary = "Give each tensor the encoding that its op's storage rule chooses";
  let description = [{
    Accepts functions without `gradient`, whose signatures have encodings or
    `mlarr.storage`. Inserts a `convert` for each operand that an op cannot take
    as it is, and for each result that the function declares otherwise.

    A sparse `convert` also reaches back through ops that keep zeros. There, a
    `scatter` that adds rows becomes `from_entries`, and a product with a sparse
    factor stores only the rows or columns that the factor touches.
  }];
  let options = [
    Option<"remarks", "remarks", "bool", "false",
           "Report each op that has no sparse form">
  ];
}

def LowerSparseOps : SparsePass<"mlarr-lower-sparse-ops"> {
  let summary = "Replace sparse tensors with their components";
  let description = [{
    Accepts what `mlarr-infer-storage` leaves. A sparse argument or result becomes
    its components and an empty bool tensor of shape (0, sizes...). Ops become
    dense ops on the components, and `kernel`s. Encodings remain only in those.
  }];
}

def SparsifyKernels : SparsePass<"mlarr-sparsify-kernels"> {
  let summary = "Turn each kernel's `linalg.generic` into loops on buffers";
  let description = [{
    Runs upstream's sparsification, with the loops in their written order. An
    outermost loop whose iterations write different elements gets the attribute
    `mlarr.independent`. A sparse result is still built by `tensor.insert`.
  }];
}

def CountThenFill : SparsePass<"mlarr-count-then-fill"> {
  let summary = "Build each sparse result in two loops with independent rows";
  let description = [{
    The first loop counts each row's entries, and the second writes them where
    the counts say. A merge writes a draft while it counts, and the second loop
    only copies. Leaves no op or type of the `sparse_tensor` dialect.
  }];
}

def PrefetchRows : SparsePass<"mlarr-prefetch-rows"> {
  let summary = "Fetch the rows that later coordinates will choose";
  let options = [
    Option<"distance", "distance", "unsigned", "8", "How many entries to look ahead">
  ];
}

def BalanceLoops : SparsePass<"mlarr-balance-loops"> {
  let summary = "Cut independent loops into tasks with equally many entries";
  let description = [{
    A loop that scatters is cut along the dense columns that it writes, so every
    element still gets its terms in one order.
  }];
  let options = [
    Option<"sparseLoops", "sparse-loops", "bool", "true",
           "Also cut loops over a compressed level">,
    Option<"byEntries", "by-entries", "bool", "true",
           "Weigh rows by their entries, instead of equally">
  ];
}

def VectorizeKernels : SparsePass<"mlarr-vectorize-kernels"> {
  let summary = "Run loops along dense rows on vectors";
  let description = [{
    The loop need not be innermost: around a loop over entries, its vectors stay
    in registers. An innermost sum is split among lanes, also if it reads a
    vector at its entries' coordinates.
  }];
  let options = [
    Option<"lanes", "vector-length", "unsigned", "8", "Lanes in a vector of f32">,
    Option<"registers", "registers", "unsigned", "8",
           "The most vectors that one pass over the entries computes">
  ];
}
