// From the LLVM dialect to machine code.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringSet.h"

#include <string>
#include <vector>

namespace mlarr {

enum class CodeFormat { OptimizedIr, Assembly, Object };

/// Compiles what `mlarr-llvm-pipeline` leaves. Throws `Error` on failure.
std::string generateCode(mlir::ModuleOp module, llvm::StringRef target,
                         CodeFormat format);

/// Turns the functions with a name in `precompiled` into declarations, at any
/// stage from the loops on. The linker finds their code.
void dropPrecompiled(mlir::ModuleOp module,
                     const llvm::StringSet<> &precompiled);

/// Compiles the module's functions in parallel, to an object each, and uses it
/// up. A task that an earlier module had is not compiled again, so the module's
/// context must live as long as the process.
std::vector<std::string> generateObjects(mlir::ModuleOp module,
                                         llvm::StringRef target,
                                         const llvm::StringSet<> &precompiled);

} // namespace mlarr
