#pragma once

#include "lowering/linalg/conversion/Converter.h"

namespace mlarr::device {

/// The 16-bit float that holds both factors exactly, because they have it or
/// were widened from it. Tensor cores can then multiply them. None for a CPU.
std::optional<DType> tensorCoreDType(conversion::Converter &c, mlir::Value a,
                                     mlir::Value b);

} // namespace mlarr::device
