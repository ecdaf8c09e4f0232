// The sizes of a tensor's axes.
#pragma once

#include "dialect/rules/Rank.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <span>
#include <string>

namespace mlarr {

/// A vector of sizes that needs no heap memory at the usual ranks.
class Shape {
public:
  using value_type = int64_t;
  using iterator = int64_t *;
  using const_iterator = const int64_t *;

  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) {
    assign(sizes.begin(), sizes.end());
  }
  template <std::forward_iterator Iterator>
  Shape(Iterator first, Iterator last) {
    assign(first, last);
  }
  explicit Shape(size_t count, int64_t value = 0) { resize(count, value); }
  Shape(const Shape &other) { *this = other; }
  Shape(Shape &&other) noexcept { take(other); }
  ~Shape() { freeHeap(); }

  Shape &operator=(const Shape &other) {
    if (this != &other)
      assign(other.begin(), other.end());
    return *this;
  }
  Shape &operator=(Shape &&other) noexcept {
    if (this != &other) {
      freeHeap();
      take(other);
    }
    return *this;
  }

  size_t size() const { return length; }
  bool empty() const { return length == 0; }
  int64_t *data() { return sizes; }
  const int64_t *data() const { return sizes; }
  iterator begin() { return sizes; }
  iterator end() { return sizes + length; }
  const_iterator begin() const { return sizes; }
  const_iterator end() const { return sizes + length; }
  int64_t &operator[](size_t axis) { return sizes[axis]; }
  const int64_t &operator[](size_t axis) const { return sizes[axis]; }
  int64_t &front() { return sizes[0]; }
  const int64_t &front() const { return sizes[0]; }
  int64_t &back() { return sizes[length - 1]; }
  const int64_t &back() const { return sizes[length - 1]; }

  void clear() { length = 0; }
  void pop_back() { --length; }
  void push_back(int64_t size) {
    reserve(length + 1);
    sizes[length++] = size;
  }
  void reserve(size_t count) {
    if (count > capacity) [[unlikely]]
      grow(count);
  }
  void resize(size_t count, int64_t value = 0) {
    reserve(count);
    for (size_t axis = length; axis < count; ++axis)
      sizes[axis] = value;
    length = count;
  }
  template <std::forward_iterator Iterator>
  void assign(Iterator first, Iterator last) {
    clear();
    for (; first != last; ++first)
      push_back(*first);
  }

  friend bool operator==(const Shape &left, const Shape &right) {
    if (left.length != right.length)
      return false;
    // A loop this short is faster than the memcmp that std::equal calls.
    for (size_t axis = 0; axis < left.length; ++axis)
      if (left[axis] != right[axis])
        return false;
    return true;
  }

private:
  static constexpr uint32_t kInlineRank = 6;

  void grow(size_t count);
  void freeHeap() {
    if (sizes != inlineSizes)
      delete[] sizes;
  }
  void take(Shape &other) {
    std::copy_n(other.inlineSizes, kInlineRank, inlineSizes);
    sizes = other.sizes == other.inlineSizes ? inlineSizes : other.sizes;
    length = other.length;
    capacity = other.capacity;
    other.sizes = other.inlineSizes;
    other.length = 0;
    other.capacity = kInlineRank;
  }

  int64_t inlineSizes[kInlineRank] = {};
  int64_t *sizes = inlineSizes;
  uint32_t length = 0;
  uint32_t capacity = kInlineRank;
};

/// The product of the sizes, for a shape that checkedByteSize accepts.
inline int64_t elementCount(const Shape &shape) {
  int64_t count = 1;
  for (int64_t size : shape)
    count *= size;
  return count;
}

/// The bytes of a dense tensor. Throws a Value error for a negative size, and a
/// Memory error when the product of the nonzero sizes overflows, so that the
/// strides of an empty tensor fit too.
int64_t checkedByteSize(int64_t itemSize, std::span<const int64_t> shape);

/// As Python prints a tuple: "()", "(3,)", "(2, 3)".
std::string toString(const Shape &shape);

} // namespace mlarr
