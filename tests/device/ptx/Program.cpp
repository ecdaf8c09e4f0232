#include "tests/device/ptx/Program.h"

#include "tests/device/Fault.h"

namespace device {
namespace {

/// Adds the shared variables of all that `caller` reaches to `kernel`.
void gatherShared(Function &kernel, const Function &caller, unsigned depth) {
  if (depth > 64)
    fail(Status::InvalidPtx, "the test device does not run recursion");
  for (const Call &call : caller.calls) {
    if (call.callee->code.empty())
      fail(Status::InvalidPtx, "unresolved extern function ",
           call.callee->name);
    kernel.shared.insert(call.callee->shared.begin(),
                         call.callee->shared.end());
    gatherShared(kernel, *call.callee, depth + 1);
  }
}

} // namespace

void Program::link() {
  for (Function &function : functions)
    if (function.isKernel)
      gatherShared(function, function, 0);
}

uint64_t Program::staticSharedBytes(const Function &kernel) const {
  uint64_t total = 0;
  for (uint32_t segment : kernel.shared)
    total += shared[segment].bytes;
  return total;
}

std::string Program::lineAt(uint32_t number) const {
  std::istringstream lines(text);
  std::string line;
  while (number--)
    std::getline(lines, line);
  return line.erase(0, line.find_first_not_of(" \t"));
}

} // namespace device
