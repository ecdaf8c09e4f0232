#include "runtime/core/Checksum.h"
#include "tests/cpp/Check.h"

#include <random>

using namespace mlarr;
using namespace mlarr::test;

int main() {
  // The standard check value of CRC-32.
  check(crc32("123456789") == 0xCBF43926);

  // The vector path agrees with a byte at a time, at every length.
  std::mt19937 random(0);
  std::string bytes = "-";
  uint32_t expected = 0;
  for (int length = 0; length < 1200; ++length) {
    std::string_view misaligned = std::string_view(bytes).substr(1);
    check(crc32(misaligned) == expected);
    check(crc32(misaligned.substr(length / 3),
                crc32(misaligned.substr(0, length / 3))) == expected);
    std::string_view tail = misaligned.substr(length / 3);
    check((crc32Share(crc32(misaligned.substr(0, length / 3)), tail.size()) ^
           crc32(tail)) == expected);
    bytes += static_cast<char>(random());
    expected = crc32({&bytes.back(), 1}, expected);
  }
}
