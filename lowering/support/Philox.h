#pragma once

#include <array>
#include <cstdint>

namespace mlarr {

/// The four words of Philox4x32-10, for an `Expr` or a `Val`. Words of 32 bits
/// are held in 64, where a product keeps both its halves. `high` shifts the
/// upper half down, with zeros coming in.
template <typename Word, typename High>
std::array<Word, 4> philox(Word position, Word stream, Word seed, High high) {
  constexpr int kRounds = 10;
  constexpr uint32_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
  constexpr uint32_t kKeySteps[] = {0x9E3779B9, 0xBB67AE85};
  auto low = [](Word x) { return x & 0xFFFFFFFF; };

  std::array words{low(position), high(position), low(stream), high(stream)};
  std::array key{low(seed), high(seed)};
  for (int round = 0; round < kRounds; ++round) {
    Word first = words[0] * kMultipliers[0],
         second = words[2] * kMultipliers[1];
    words = {high(second) ^ words[1] ^ key[0], low(second),
             high(first) ^ words[3] ^ key[1], low(first)};
    key = {low(key[0] + kKeySteps[0]), low(key[1] + kKeySteps[1])};
  }
  return words;
}

} // namespace mlarr
