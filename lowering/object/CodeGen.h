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

/// The same code as one or more objects, which are compiled at once. Functions
/// with a name in `precompiled` are left for the linker to find.
std::vector<std::string> generateObjects(mlir::ModuleOp module,
                                         llvm::StringRef target,
                                         const llvm::StringSet<> &precompiled);

} // namespace mlarr
