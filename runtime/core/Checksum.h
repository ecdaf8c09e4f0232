// Detects damage to stored kernels and artifacts.
#pragma once

#include <cstdint>
#include <string_view>

namespace mlarr {

/// The CRC-32 of zlib, gzip and PNG. `previous` is that of the bytes before.
uint32_t crc32(std::string_view bytes, uint32_t previous = 0);

/// What a piece with `checksum` adds to the checksum of a whole, which is the
/// XOR of the shares of its pieces.
uint32_t crc32Share(uint32_t checksum, uint64_t bytesAfter);

} // namespace mlarr
