#pragma once

#include "tests/device/Fault.h"
#include "tests/device/ptx/Program.h"

#include <initializer_list>
#include <optional>
#include <string_view>

namespace device {

std::optional<Type> typeNamed(std::string_view name);

/// An instruction on its way to a handler. A decoder takes the modifiers that
/// it implements, and one that is left over is an error.
class Statement {
public:
  using Names = std::initializer_list<std::string_view>;

  explicit Statement(std::string_view word);

  std::string_view opcode;
  Instruction instruction;
  /// How many slots each operand has.
  std::vector<unsigned> widths;

  bool take(std::string_view modifier);
  /// The position in `names` of the one that is present.
  std::optional<unsigned> takeOneOf(Names names);
  unsigned requireOneOf(Names names);
  /// The next type, from the left.
  Type takeType();
  Space takeSpace();
  std::optional<Rounding> takeRounding();
  bool hasFloatType() const;
  void expectOperands(std::initializer_list<unsigned> expected) const;
  void expectScalars(unsigned count) const;

  /// Gives `instruction` its handler.
  void decode();
  [[noreturn]] void refuse() const;

private:
  std::string_view word;
  std::vector<std::string_view> modifiers;
};

// Each returns whether the opcode is one of its family.
bool decodeAccess(Statement &);
bool decodeConversion(Statement &);
bool decodeFloat(Statement &);
bool decodeInteger(Statement &);
bool decodeMatrix(Statement &);
bool decodeSelection(Statement &);
bool decodeSynchronization(Statement &);

void runBranch(Thread &, const Instruction &);
void runCall(Thread &, const Instruction &);
void runReturn(Thread &, const Instruction &);

} // namespace device
