#include "runtime/core/Shape.h"

#include "dialect/rules/Error.h"

namespace mlarr {

void Shape::grow(size_t count) {
  count = std::max<size_t>(count, 2 * capacity);
  auto *larger = new int64_t[count];
  std::copy_n(sizes, length, larger);
  freeHeap();
  sizes = larger;
  capacity = count;
}

[[noreturn, gnu::cold]] static void refuse(int64_t itemSize,
                                           std::span<const int64_t> shape) {
  std::string text = toString(Shape(shape.begin(), shape.end()));
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    throw Error(ErrorKind::Value,
                "sizes must not be negative, got shape " + text);
  throw Error(ErrorKind::Memory, "an array of shape " + text + " with " +
                                     std::to_string(itemSize) +
                                     "-byte elements is too large to address");
}

int64_t checkedByteSize(int64_t itemSize, std::span<const int64_t> shape) {
  int64_t bytes = itemSize;
  bool empty = false;
  for (int64_t size : shape) {
    if (size == 0)
      empty = true;
    else if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))
      refuse(itemSize, shape);
  }
  return empty ? 0 : bytes;
}

std::string toString(const Shape &shape) {
  std::string text = "(";
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis > 0)
      text += ", ";
    text += std::to_string(shape[axis]);
  }
  return text + (shape.size() == 1 ? ",)" : ")");
}

} // namespace mlarr
