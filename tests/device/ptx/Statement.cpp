#include "tests/device/ptx/Statement.h"

#include <algorithm>

namespace device {

std::optional<Type> typeNamed(std::string_view name) {
  using enum Kind;
  static const std::pair<std::string_view, Type> types[] = {
      {"pred", {Bits, 1}},       {"b8", {Bits, 8}},
      {"b16", {Bits, 16}},       {"b32", {Bits, 32}},
      {"b64", {Bits, 64}},       {"u8", {Unsigned, 8}},
      {"u16", {Unsigned, 16}},   {"u32", {Unsigned, 32}},
      {"u64", {Unsigned, 64}},   {"s8", {Signed, 8}},
      {"s16", {Signed, 16}},     {"s32", {Signed, 32}},
      {"s64", {Signed, 64}},     {"f16", {Float, 16}},
      {"f32", {Float, 32}},      {"f64", {Float, 64}},
      {"bf16", {BFloat, 16}},    {"tf32", {Tf32, 32}},
      {"f16x2", {Float, 16, 2}}, {"bf16x2", {BFloat, 16, 2}}};
  for (auto [spelling, type] : types)
    if (spelling == name)
      return type;
  return std::nullopt;
}

Statement::Statement(std::string_view word) : word(word) {
  opcode = word.substr(0, word.find('.'));
  for (size_t dot = opcode.size(); dot < word.size();) {
    size_t end = std::min(word.find('.', dot + 1), word.size());
    modifiers.push_back(word.substr(dot + 1, end - dot - 1));
    dot = end;
  }
}

bool Statement::take(std::string_view modifier) {
  auto found = std::ranges::find(modifiers, modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

std::optional<unsigned> Statement::takeOneOf(Names names) {
  for (const std::string_view &name : names)
    if (take(name))
      return &name - names.begin();
  return std::nullopt;
}

unsigned Statement::requireOneOf(Names names) {
  if (std::optional<unsigned> position = takeOneOf(names))
    return *position;
  refuse();
}

Type Statement::takeType() {
  for (std::string_view modifier : modifiers)
    if (std::optional<Type> type = typeNamed(modifier)) {
      take(modifier);
      return *type;
    }
  refuse();
}

Space Statement::takeSpace() {
  // Constants are in global memory here.
  if (takeOneOf({"global", "const"}))
    return Space::Global;
  if (takeOneOf({"shared", "shared::cta"}))
    return Space::Shared;
  if (take("local"))
    return Space::Local;
  return take("param") ? Space::Param : Space::Generic;
}

std::optional<Rounding> Statement::takeRounding() {
  if (auto position = takeOneOf({"rn", "rz", "rm", "rp", "rna"}))
    return Rounding(*position);
  return std::nullopt;
}

bool Statement::hasFloatType() const {
  std::optional<Type> type =
      modifiers.empty() ? std::nullopt : typeNamed(modifiers.back());
  return type && type->isFloat();
}

void Statement::expectOperands(std::initializer_list<unsigned> expected) const {
  if (!std::ranges::equal(widths, expected))
    fail(Status::InvalidPtx, "wrong operands for ", word);
}

void Statement::expectScalars(unsigned count) const {
  if (widths != std::vector<unsigned>(count, 1))
    fail(Status::InvalidPtx, "wrong operands for ", word);
}

void Statement::decode() {
  bool known = decodeAccess(*this) || decodeSelection(*this) ||
               decodeConversion(*this) || decodeSynchronization(*this) ||
               decodeMatrix(*this) ||
               (hasFloatType() ? decodeFloat(*this) : decodeInteger(*this));
  if (!known || !modifiers.empty())
    refuse();
}

void Statement::refuse() const {
  fail(Status::InvalidPtx, "the test device does not know the instruction ",
       word);
}

} // namespace device
