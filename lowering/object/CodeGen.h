// From the LLVM dialect to machine code.
#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace mlarr {

enum class CodeFormat { OptimizedIr, Assembly, Object };

/// Compiles what `mlarr-llvm-pipeline` leaves. Throws `Error` on failure.
std::string generateCode(mlir::ModuleOp module, llvm::StringRef target,
                         CodeFormat format);

} // namespace mlarr
