#pragma once

#include "tests/device/ptx/Program.h"

#include <functional>

namespace device {

/// Puts a module's variable into global memory, and returns its address.
using PlaceGlobal = std::function<uint64_t(std::span<const uint8_t>)>;

/// Fills `program` from its `text`.
void parse(Program &program, const PlaceGlobal &placeGlobal);

} // namespace device
