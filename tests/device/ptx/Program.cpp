#include "tests/device/ptx/Program.h"

#include <sstream>

namespace device {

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
