include "mlir/Pass/PassBase.td"

class GpuPass<string name> : Pass<name, "mlir::ModuleOp"> {
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::func::FuncDialect",
    "mlir::gpu::GPUDialect", "mlir::linalg::LinalgDialect",
    "mlir::LLVM::LLVMDialect", "mlir::math::MathDialect",
    "mlir::memref::MemRefDialect", "mlir::NVVM::NVVMDialect",
    "mlir::scf::SCFDialect", "mlir::vector::VectorDialect"
  ];
}

def ChooseGpu : GpuPass<"mlarr-choose-gpu"> {
  let summary = "Name the GPU that a module is compiled for";
  let description = [{
    Sets the module's attribute `mlarr.gpu`. With it, the ops that become loops
    on a CPU become launches, and buffers are device memory.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"sm_80\"",
           "sm_80 or sm_90, optionally followed by +tf32">
  ];
}

def InsertTransfers : GpuPass<"mlarr-insert-transfers"> {
  let summary = "Copy what one side reads from the other side's memory";
  let description = [{
    Accepts buffers. Constant tensors are copied to the device. A scalar that
    the host reads is copied back, which waits for the device, unless the host
    can compute it from sizes. Guarantees that the host loads from no device
    buffer.
  }];
}

def LaunchProducts : GpuPass<"mlarr-launch-products"> {
  let summary = "Turn matrix products into launches";
  let description = [{
    Accepts buffers. Leaves no generic with `mlarr.contraction`. Factors of 16
    bits are summed in `f32`, also where the result has 16 bits.
  }];
}

def LaunchRows : GpuPass<"mlarr-launch-rows"> {
  let summary = "Run chains of generics around a reduction as one launch";
  let description = [{
    Accepts buffers. Takes the chains that `mlarr-tile-rows` would, if each of
    their generics has at most one loop along the row. What only a chain uses
    is never stored. Where the sizes are dynamic, the generics stay in a branch
    for a few long rows.
  }];
}

def LaunchNests : GpuPass<"mlarr-launch-nests"> {
  let summary = "Turn generics, fills and copies into launches";
  let description = [{
    Accepts linalg on dense buffers. Leaves `gpu.launch` and `gpu.memcpy`. How
    the work is split depends on shapes and alignment alone.
  }];
}

def CallLibdevice : GpuPass<"mlarr-call-libdevice"> {
  let summary = "Turn the math functions in launches into calls of libdevice";
  let description = [{
    Accepts scalars of `f32` and `f64`. Leaves in launches only the `math` ops
    that PTX has exact instructions for.
  }];
}

def OutlineLaunches : GpuPass<"mlarr-outline-launches"> {
  let summary = "Move the bodies of launches into the device's module";
  let description = [{
    Accepts what `mlarr-adopt-kernel-abi` leaves. Each body becomes a function
    of the nested module `@device`, and equal ones share it. Launches and copies
    become calls of services. The global `@ptx` stands for that module's code.
  }];
}

def ConvertToNvvm : GpuPass<"mlarr-convert-to-nvvm"> {
  let summary = "Convert the device's `gpu` ops and aligned vectors";
  let description = [{
    Accepts what `mlarr-outline-launches` leaves. Leaves no op of the `gpu`
    dialect; `mlarr-convert-to-llvm` does the rest for both sides.
  }];
}
