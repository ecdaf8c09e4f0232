#include "runtime/core/Checksum.h"

#include <array>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_acle.h>
#include <sys/auxv.h>
#endif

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

#ifdef __x86_64__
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

uint32_t update(uint32_t state, std::string_view bytes) {
  if (bytes.size() >= 2 * kStride && __builtin_cpu_supports("pclmul"))
    return updateByFolding(state, bytes);
  return updateByTable(state, bytes);
}
#else
[[gnu::target("+crc")]] uint32_t updateByWords(uint32_t state,
                                               std::string_view bytes) {
  for (uint64_t word; bytes.size() >= sizeof word;
       bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    state = __crc32d(state, word);
  }
  return updateByTable(state, bytes);
}

uint32_t update(uint32_t state, std::string_view bytes) {
  return getauxval(AT_HWCAP) & HWCAP_CRC32 ? updateByWords(state, bytes)
                                           : updateByTable(state, bytes);
}
#endif

/// The product modulo the CRC's polynomial.
uint32_t multiplied(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = shifted(b, 1))
    product ^= a >> 31 ? b : 0;
  return product;
}

} // namespace

uint32_t crc32(std::string_view bytes, uint32_t previous) {
  return ~update(~previous, bytes);
}

uint32_t crc32Share(uint32_t checksum, uint64_t bytesAfter) {
  for (uint32_t power = shifted(0x80000000, 8); bytesAfter != 0;
       bytesAfter >>= 1, power = multiplied(power, power))
    if (bytesAfter & 1)
      checksum = multiplied(checksum, power);
  return checksum;
}

} // namespace mlarr
