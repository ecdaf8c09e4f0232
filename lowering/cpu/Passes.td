include "mlir/Pass/PassBase.td"

class CpuPass<string name> : Pass<name, "mlir::ModuleOp"> {
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::bufferization::BufferizationDialect",
    "mlir::func::FuncDialect", "mlir::linalg::LinalgDialect",
    "mlir::LLVM::LLVMDialect", "mlir::memref::MemRefDialect",
    "mlir::scf::SCFDialect", "mlir::vector::VectorDialect"
  ];
}

class TargetedCpuPass<string name> : CpuPass<name> {
  let options = [
    Option<"target", "target", "std::string", "\"x86-64-v3\"",
           "The CPU to generate code for">
  ];
}

def MergeSums : CpuPass<"mlarr-merge-sums"> {
  let summary = "Compute sums that read the same tensor in one pass";
  let description = [{
    Accepts the linalg stage. Float32 sums over the same axes of one tensor,
    such as those of a normalization's gradient, become one generic with a
    result for each, unless one needs the other.
  }];
}

def Bufferize : CpuPass<"mlarr-bufferize"> {
  let summary = "Turn tensors into dense buffers";
  let description = [{
    Accepts the linalg stage. Leaves no tensors. Every op writes into a buffer
    that was allocated for it alone, so arguments are never written. Reshapes
    become `memref.reinterpret_cast`.
  }];
}

def TileRows : CpuPass<"mlarr-tile-rows"> {
  let summary = "Run chains of generics on a few rows at a time";
  let description = [{
    Accepts buffers. Finds generics around a reduction or a narrow product that
    read only the same rows of each other's results, as those of softmax, layer
    norm and attention do. They move into one `scf.parallel` over tiles of rows,
    where they work on `memref.subview`s. What only they use shrinks to scratch
    memory for one tile.
  }];
}

def PlaceResults : CpuPass<"mlarr-place-results"> {
  let summary = "Compute the results of public functions in their own memory";
  let description = [{
    Accepts buffers. Guarantees that each value that a public function returns
    is a distinct `memref.alloc` in its entry block. The buffer behind a reshape
    becomes a view of the result. Anything else is copied.
  }];
}

def ReleaseBuffers : CpuPass<"mlarr-release-buffers"> {
  let summary = "Release each buffer after its last use";
  let description = [{
    Accepts buffers in `func` and `scf` ops. Each buffer belongs to one block.
    Terminators and the initial values of loops pass ownership on; a buffer that
    the block cannot give away is copied there. Memory allocated inside an
    `scf.parallel` is scratch memory and is left alone.
  }];
}

def LowerGenerics : TargetedCpuPass<"mlarr-lower-generics"> {
  let summary = "Turn generics, fills and copies into parallel vector loops";
  let description = [{
    Accepts linalg on dense buffers and their subviews.
    Leaves `scf` loops on one-dimensional
    vectors that touch no memory outside the operands. How the work is split
    depends on shapes alone, never on the number of threads.
  }];
}

def AdoptKernelAbi : CpuPass<"mlarr-adopt-kernel-abi"> {
  let summary = "Make public functions entry points that call the runtime";
  let description = [{
    Accepts the loops stage. Gives each public function the name and signature
    of a `MlarrKernel`, and every other function the `MlarrServices` as its
    first argument. Outside parallel loops, allocations, releases and
    `mlarr.raise` become calls of services.
  }];
}

def MarkSteps : CpuPass<"mlarr-mark-steps"> {
  let summary = "Tell the profiler when each loop nest starts";
  let description = [{
    Accepts what `mlarr-adopt-kernel-abi` leaves. Before each loop nest and each
    call in an entry point, calls the runtime's routine `mlarr.mark` with a
    label: the lines of the source that the step comes from, its own first.
  }];
}

def OutlineTasks : CpuPass<"mlarr-outline-tasks"> {
  let summary = "Run parallel loops on the runtime's thread pool";
  let description = [{
    Accepts what `mlarr-adopt-kernel-abi` leaves. Each outermost `scf.parallel`
    becomes a `MlarrTask` and its allocations become scratch memory. Equal tasks
    share a function. A loop that is known to be too small for a second thread
    calls its task directly.
  }];
}

def ConvertToLlvm : TargetedCpuPass<"mlarr-convert-to-llvm"> {
  let summary = "Convert loops on buffers to the LLVM dialect";
  let description = [{
    Accepts what `mlarr-outline-tasks` leaves. Leaves only the LLVM dialect,
    with every stack allocation at the start of its function.
  }];
}
