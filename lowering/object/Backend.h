// LLVM's optimizer and code generator for one CPU.
#pragma once

#include "llvm/ADT/SmallString.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace mlarr {

/// Setting one up takes as long as compiling a small function, so it is kept.
/// Each thread that works at the same time needs its own.
class Backend {
public:
  enum class Effort {
    Usual,
    /// For a long run of calls, where optimizing gains nothing and takes more
    /// than linear time.
    Least
  };

  /// Not thread-safe. Throws `Error` for an unknown target.
  static Backend &get(llvm::StringRef target, Effort effort = Effort::Usual,
                      size_t thread = 0);

  llvm::TargetMachine &machine() { return *targetMachine; }
  void optimize(llvm::Module &module);
  std::string emitObject(llvm::Module &module);

private:
  Backend(llvm::StringRef target, Effort effort);

  Effort effort;
  std::unique_ptr<llvm::TargetMachine> targetMachine;
  llvm::SmallString<0> object;
  llvm::raw_svector_ostream objectStream{object};
  std::optional<llvm::legacy::PassManager> emission;
};

} // namespace mlarr
