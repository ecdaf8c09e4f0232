// Requirements that many rules share.
#pragma once

#include "dialect/rules/OpCall.h"

namespace mlarr {

inline std::string describe(std::string_view text) { return std::string(text); }
inline std::string describe(DType type) { return std::string(nameOf(type)); }
inline std::string describe(const Dim &size) { return toString(size); }
inline std::string describe(const Dims &shape) { return toString(shape); }
inline std::string describe(const Ints &values) {
  return toString(Dims(values.begin(), values.end()));
}

/// Throws an Error whose message joins the parts. `OpCall::infer` puts the op's
/// name before it.
template <typename... Parts>
[[noreturn]] void fail(ErrorKind kind, const Parts &...parts) {
  throw Error(kind, (describe(parts) + ...));
}

/// The one dtype of `operands`, which must be in the op's domain.
DType commonDType(const OpCall &call, std::span<const TensorType> operands);

void checkAxis(int64_t axis, const TensorType &operand);
/// The attribute "axis", checked against the first operand.
int64_t axisOf(OpCall &call);
/// The attribute "axes": ascending axes of the first operand.
const Ints &axesOf(OpCall &call);
/// The list of sizes `name`, with no negative entry.
const Dims &sizesOf(OpCall &call, std::string_view name);

bool assumeSameShape(OpCall &call, std::span<const Dim> a,
                     std::span<const Dim> b);
/// Widens `shape` to the broadcast of both; false if there is none.
bool broadcastWith(OpCall &call, Dims &shape, std::span<const Dim> other);
/// The broadcast of the operands' shapes. Fails with `kind` and calls them
/// `what` if there is none.
Dims broadcastShape(OpCall &call, std::span<const TensorType> operands,
                    std::string_view what = "operands",
                    ErrorKind kind = ErrorKind::Value);
void checkBroadcastsTo(OpCall &call, const Dims &from, const Dims &to);

} // namespace mlarr
