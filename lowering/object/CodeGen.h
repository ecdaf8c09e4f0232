// From the LLVM dialect to machine code.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringSet.h"

#include <string>

namespace mlarr {

enum class CodeFormat { OptimizedIr, Assembly, Object };

/// Compiles what `mlarr-llvm-pipeline` leaves. Throws `Error` on failure.
/// Functions with a name in `precompiled` are left for the linker to find.
std::string generateCode(mlir::ModuleOp module, llvm::StringRef target,
                         CodeFormat format,
                         const llvm::StringSet<> &precompiled = {});

} // namespace mlarr
