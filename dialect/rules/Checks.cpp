#include "dialect/rules/Checks.h"

#include <algorithm>

namespace mlarr {

DType commonDType(const OpCall &call, std::span<const TensorType> operands) {
  DType type = operands.front().dtype;
  for (const TensorType &operand : operands)
    if (operand.dtype != type)
      fail(ErrorKind::Type, "dtypes must match, got ", type, " and ",
           operand.dtype);
  if (!contains(call.op->domain, type))
    fail(ErrorKind::Type, "is not defined for dtype ", type);
  return type;
}

void checkAxis(int64_t axis, const TensorType &operand) {
  if (axis < 0 || axis >= operand.rank())
    fail(ErrorKind::Value, "axis ", axis, " is out of bounds for shape ",
         operand.shape);
}

int64_t axisOf(OpCall &call) {
  int64_t axis = call.get<int64_t>("axis");
  checkAxis(axis, call.operands[0]);
  return axis;
}

const Ints &axesOf(OpCall &call) {
  const Ints &axes = call.get<Ints>("axes");
  for (int64_t axis : axes)
    checkAxis(axis, call.operands[0]);
  if (std::ranges::adjacent_find(axes, std::greater_equal()) != axes.end())
    fail(ErrorKind::Value, "axes must be distinct and ascending, got ", axes);
  return axes;
}

const Dims &sizesOf(OpCall &call, std::string_view name) {
  const Dims &sizes = call.get<Dims>(name);
  for (const Dim &size : sizes)
    if (!call.assumeAtMost(0, size))
      fail(ErrorKind::Value, "sizes must not be negative, got ", sizes);
  return sizes;
}

bool assumeSameShape(OpCall &call, std::span<const Dim> a,
                     std::span<const Dim> b) {
  if (a.size() != b.size())
    return false;
  for (size_t axis = 0; axis < a.size(); ++axis)
    if (!call.assumeEqual(a[axis], b[axis]))
      return false;
  return true;
}

bool broadcastWith(OpCall &call, Dims &shape, std::span<const Dim> other) {
  if (shape.size() < other.size())
    shape.insert(shape.begin(), other.size() - shape.size(), 1);
  auto merged = shape.end() - other.size();
  for (const Dim &size : other) {
    Dim &current = *merged++;
    if (size == 1)
      continue;
    if (current != 1 && !call.assumeEqual(current, size))
      return false;
    if (current == 1 || size.isStatic())
      current = size;
  }
  return true;
}

Dims broadcastShape(OpCall &call, std::span<const TensorType> operands,
                    std::string_view what, ErrorKind kind) {
  Dims shape;
  for (const TensorType &operand : operands) {
    if (broadcastWith(call, shape, operand.shape))
      continue;
    std::string shapes;
    for (const TensorType &each : operands)
      shapes += (shapes.empty() ? "" : " and ") + toString(each.shape);
    fail(kind, what, " could not be broadcast together, got shapes ", shapes);
  }
  return shape;
}

void checkBroadcastsTo(OpCall &call, const Dims &from, const Dims &to) {
  bool fits = from.size() <= to.size();
  for (int64_t back = 1; fits && back <= std::ssize(from); ++back)
    fits = from.end()[-back] == 1 ||
           call.assumeEqual(from.end()[-back], to.end()[-back]);
  if (!fits)
    fail(ErrorKind::Value, "shape ", from, " could not be broadcast to ", to);
}

} // namespace mlarr
