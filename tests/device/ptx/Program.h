// PTX, decoded for execution.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace device {

struct Function;
struct Instruction;
struct Thread;

enum class Kind : uint8_t { Bits, Unsigned, Signed, Float, BFloat, Tf32 };

struct Type {
  Kind kind = Kind::Bits;
  /// Of one lane. A predicate has one.
  uint8_t bits = 0;
  /// 2 for f16x2 and bf16x2.
  uint8_t lanes = 1;

  bool operator==(const Type &) const = default;
  bool isFloat() const { return kind >= Kind::Float; }
  bool isSigned() const { return kind == Kind::Signed; }
  unsigned bytes() const { return bits * lanes / 8; }

  /// A slot's bits above its register's width are arbitrary, so readers extend.
  uint64_t extend(uint64_t value) const {
    unsigned spare = 64 - bits * lanes;
    return isSigned() ? uint64_t(int64_t(value << spare) >> spare)
                      : value << spare >> spare;
  }
};

constexpr Type f16{Kind::Float, 16}, f32{Kind::Float, 32}, f64{Kind::Float, 64};

enum class Rounding : uint8_t { Nearest, Zero, Down, Up, NearestAway };
enum class Space : uint8_t { Generic, Global, Shared, Local, Param };

/// Fresh memory and registers hold this: NaN in every float type, and a huge
/// integer.
constexpr uint64_t poison = 0x7fff7fff7fff7fff;

/// An address in shared, local or parameter space is a segment's number and an
/// offset in it, so that running off one variable never reaches another.
constexpr unsigned segmentShift = 20;

/// Registers and constants both live in a frame's slots. These come first.
enum Slot : uint32_t {
  TrueSlot,
  SinkSlot,
  LaneSlot,
  ThreadSlots,
  BlockSizeSlots = ThreadSlots + 3,
  BlockSlots = BlockSizeSlots + 3,
  GridSizeSlots = BlockSlots + 3,
  FixedSlots = GridSizeSlots + 3,
};

using Handler = void (*)(Thread &, const Instruction &);
/// Runs once for the lanes of a warp that have met. The others are null.
using Collective = void (*)(std::span<Thread *const, 32>);

struct Instruction {
  Handler run = nullptr;
  uint32_t guard = TrueSlot;
  bool guardNegated = false;
  Type type, source;
  Rounding rounding = Rounding::Nearest;
  Space space = Space::Generic;
  bool flushes = false, saturates = false;
  /// The opcode says what these mean.
  uint8_t mode = 0, count = 1;
  /// The operands' slots, with vectors flattened.
  std::array<uint32_t, 14> at{};
  /// What each address operand adds to its slot. For a branch, the distance to
  /// its label; for a call, its place in Function::calls.
  std::array<int64_t, 2> offsets{};
  Collective collective = nullptr;
  uint32_t line = 0;
};

/// A variable among a frame's parameters.
struct Parameter {
  uint32_t offset, bytes;
};

struct Call {
  const Function *callee;
  std::vector<Parameter> results, arguments;
};

struct Function {
  std::string name;
  /// Numbers its local and parameter segments.
  uint32_t segment = 0;
  bool isKernel = false;
  std::vector<Parameter> results, parameters;
  std::vector<Instruction> code;
  std::vector<Call> calls;
  /// What a frame starts with.
  std::vector<uint64_t> slots;
  uint32_t localBytes = 0, parameterBytes = 0;
  /// The shared variables that it or its callees name.
  std::set<uint32_t> shared;
  uint64_t maxThreads = 1024;
  std::array<uint32_t, 3> requiredThreads{};
};

struct SharedVariable {
  uint32_t bytes, alignment;
};

struct Program {
  std::string text;
  /// 80 for sm_80.
  unsigned target = 0;
  std::deque<Function> functions;
  /// By segment. Nothing is in the first, and dynamic memory in the second.
  std::vector<SharedVariable> shared{{0, 1}, {0, 16}};
  static constexpr uint32_t dynamicSegment = 1;

  /// Checks the calls of each kernel, and completes its shared variables.
  void link();
  uint64_t staticSharedBytes(const Function &kernel) const;
  std::string lineAt(uint32_t number) const;
};

} // namespace device
