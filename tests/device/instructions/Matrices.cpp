// ldmatrix and mma. In the PTX manual's terms, lane / 4 is the groupID and
// lane % 4 the threadID_in_group.

#include "tests/device/instructions/Numbers.h"
#include "tests/device/machine/Thread.h"
#include "tests/device/ptx/Statement.h"

#include <cstring>

namespace device {
namespace {

using Lanes = std::span<Thread *const, 32>;

const Instruction &alignedInstruction(Lanes lanes) {
  for (Thread *thread : lanes)
    if (!thread || thread->next != lanes[0]->next)
      fail(Status::LaunchFailed,
           "a divergent warp: this instruction needs all 32 lanes");
  return lanes[0]->current();
}

/// The mode says whether to transpose.
void loadMatrices(Lanes lanes) {
  const Instruction &i = alignedInstruction(lanes);
  uint16_t rows[32][8];
  for (unsigned lane = 0; lane < 8u * i.count; ++lane) {
    uint64_t address = lanes[lane]->operand(i.count) + i.offsets[0];
    std::memcpy(rows[lane],
                lanes[lane]->find(i.space, address, 16, Access::Read), 16);
  }
  for (unsigned lane = 0; lane < 32; ++lane)
    for (unsigned matrix = 0; matrix < i.count; ++matrix) {
      auto element = [&](unsigned half) -> uint32_t {
        unsigned row = lane / 4, column = lane % 4 * 2 + half;
        return i.mode ? rows[8 * matrix + column][row]
                      : rows[8 * matrix + row][column];
      };
      lanes[lane]->operand(matrix) = element(0) | element(1) << 16;
    }
}

/// m16n8, with f32 sums. B has `count` registers, and A twice as many.
void multiplyMatrices(Lanes lanes) {
  const Instruction &i = alignedInstruction(lanes);
  unsigned packed = 32 / i.source.bits, depth = 4 * packed * i.count;
  unsigned firstA = 4, firstB = firstA + 2 * i.count, firstC = firstB + i.count;
  double a[16][16], b[8][16];
  for (unsigned lane = 0; lane < 32; ++lane)
    for (unsigned part = 0; part < packed; ++part) {
      auto element = [&](unsigned operand) {
        return decode(i.source, lanes[lane]->operand(operand) >> 16 * part);
      };
      for (unsigned n = 0; n < i.count; ++n) {
        unsigned k = (4 * n + lane % 4) * packed + part;
        a[lane / 4][k] = element(firstA + 2 * n);
        a[lane / 4 + 8][k] = element(firstA + 2 * n + 1);
        b[lane / 4][k] = element(firstB + n);
      }
    }
  for (unsigned lane = 0; lane < 32; ++lane) {
    double sums[4];
    for (unsigned n = 0; n < 4; ++n) {
      sums[n] = decode(f32, lanes[lane]->operand(firstC + n));
      for (unsigned k = 0; k < depth; ++k)
        sums[n] += a[lane / 4 + n / 2 * 8][k] * b[lane % 4 * 2 + n % 2][k];
    }
    for (unsigned n = 0; n < 4; ++n)
      lanes[lane]->operand(n) = encode(f32, sums[n]);
  }
}

void decodeLoad(Statement &s) {
  Instruction &i = s.instruction;
  s.requireOneOf({"m8n8"});
  s.requireOneOf({"b16"});
  i.count = 1 << s.requireOneOf({"x1", "x2", "x4"});
  i.mode = s.take("trans");
  i.space = s.takeSpace();
  s.expectOperands({i.count, 1});
  i.collective = loadMatrices;
}

void decodeProduct(Statement &s) {
  Instruction &i = s.instruction;
  unsigned depth = 4 << s.requireOneOf({"m16n8k4", "m16n8k8", "m16n8k16"});
  s.requireOneOf({"row"});
  s.requireOneOf({"col"});
  Type d = s.takeType(), a = s.takeType(), b = s.takeType(), c = s.takeType();
  i.source = a;
  i.count = depth * a.bits / 128;
  if (d != f32 || c != f32 || a != b || !a.isFloat() || a == f32 ||
      a.bits == 64 || i.count < 1 || i.count > 2)
    s.refuse();
  s.expectOperands({4, 2u * i.count, i.count, 4});
  i.collective = multiplyMatrices;
}

} // namespace

bool decodeMatrix(Statement &s) {
  if (s.opcode == "ldmatrix")
    decodeLoad(s);
  else if (s.opcode == "mma")
    decodeProduct(s);
  else
    return false;
  s.requireOneOf({"sync"});
  s.requireOneOf({"aligned"});
  s.instruction.run = [](Thread &thread, const Instruction &) {
    thread.waitForLanes(~0u);
  };
  return true;
}

} // namespace device
