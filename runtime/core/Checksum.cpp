#include "runtime/core/Checksum.h"

#include <array>
#include <immintrin.h>

namespace mlarr {
namespace {

/// Multiplies by x^count modulo the CRC's polynomial. Bit 31 stands for x^0.
constexpr uint32_t shifted(uint32_t value, int count) {
  for (; count > 0; --count)
    value = (value >> 1) ^ (value & 1 ? 0xEDB88320 : 0);
  return value;
}

constexpr auto kByteTable = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte)
    table[byte] = shifted(byte, 8);
  return table;
}();

uint32_t updateByTable(uint32_t state, std::string_view bytes) {
  for (unsigned char byte : bytes)
    state = (state >> 8) ^ kByteTable[(state ^ byte) & 0xFF];
  return state;
}

constexpr int kLanes = 8;
constexpr size_t kStride = kLanes * sizeof(__m128i);

/// Folds all strides onto the last with carry-less products, which keeps the
/// remainder. This is what lets a load check all weights at memory speed.
[[gnu::target("pclmul")]] uint32_t updateByFolding(uint32_t state,
                                                   std::string_view bytes) {
  // A lane's first half is 64 bits further from its target than its second. A
  // product of bit-reversed operands gains x^33, which the exponents take off.
  constexpr uint32_t one = 0x80000000;
  constexpr uint32_t firstHalf = shifted(one, 8 * kStride + 64 - 33);
  constexpr uint32_t secondHalf = shifted(one, 8 * kStride - 33);
  const __m128i factors = _mm_set_epi64x(secondHalf, firstHalf);
  auto load = [&](int lane) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i *>(bytes.data()) +
                           lane);
  };

  __m128i lanes[kLanes];
  for (int lane = 0; lane < kLanes; ++lane)
    lanes[lane] = load(lane);
  lanes[0] ^= _mm_cvtsi32_si128(state);
  for (bytes.remove_prefix(kStride); bytes.size() >= kStride;
       bytes.remove_prefix(kStride))
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane)
      lanes[lane] = _mm_clmulepi64_si128(lanes[lane], factors, 0x00) ^
                    _mm_clmulepi64_si128(lanes[lane], factors, 0x11) ^
                    load(lane);
  state = updateByTable(0, {reinterpret_cast<const char *>(lanes), kStride});
  return updateByTable(state, bytes);
}

} // namespace

uint32_t crc32(std::string_view bytes, uint32_t previous) {
  if (bytes.size() >= 2 * kStride && __builtin_cpu_supports("pclmul"))
    return ~updateByFolding(~previous, bytes);
  return ~updateByTable(~previous, bytes);
}

} // namespace mlarr
