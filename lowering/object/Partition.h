// Shares out an LLVM module's functions, so that threads can compile them.
#pragma once

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/IR/Module.h"

namespace mlarr {

/// The parts depend on the module alone, so the code is the same on any
/// machine.
class Partition {
public:
  /// The module becomes part 0.
  explicit Partition(llvm::Module &module);

  size_t size() const { return count; }

  /// Calls `body` on a module that defines the part's functions and declares
  /// the others. Each part has its own context, and so may have its own thread.
  void visit(size_t part, llvm::function_ref<void(llvm::Module &)> body) const;

private:
  void keepOnly(size_t part, llvm::Module &module) const;

  llvm::Module &original;
  size_t count = 1;
  llvm::StringMap<size_t> partOf;
  llvm::SmallString<0> bitcode;
};

} // namespace mlarr
