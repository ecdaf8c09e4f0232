#include "runtime/core/Arena.h"

#include "dialect/rules/Error.h"

#include <algorithm>

namespace mlarr {
namespace {

constexpr int64_t kSmallestRequest = 64 << 10;
/// Beyond this, doubling a request would crowd the pool's limit.
constexpr int64_t kLargestRequest = 256 << 20;
constexpr int64_t kSmallestBlock = 64 << 20;
constexpr int64_t kPageBytes = 4 << 10;

} // namespace

void *Arena::allocate(int64_t bytes) {
  if (bytes < kSmallestRequest || bytes > kLargestRequest)
    return nullptr;
  for (size_t block = 0; block < blocks.size(); ++block)
    if (void *memory = place(block, bytes))
      return memory;
  try {
    blocks.push_back(BufferRef::allocate(std::max(kSmallestBlock, 2 * bytes)));
  } catch (const Error &) {
    return nullptr; // The request itself may still fit.
  }
  return place(blocks.size() - 1, bytes);
}

void *Arena::place(size_t block, int64_t bytes) {
  // Streams whose addresses agree modulo 4096 stall each other's loads.
  int64_t stagger = turn * 3 % 8 * (kPageBytes / 8);
  int64_t length = ((bytes - 1) / kPageBytes + 2) * kPageBytes, begin = 0;
  auto next = std::ranges::lower_bound(extents, block, {}, &Extent::block);
  for (; next != extents.end() && next->block == block &&
         next->begin - begin < length;
       ++next)
    begin = next->end;
  if (length > blocks[block].bytes() - begin)
    return nullptr;
  void *memory = static_cast<char *>(blocks[block].data()) + begin + stagger;
  extents.insert(next, {block, begin, begin + length, memory});
  ++turn;
  return memory;
}

bool Arena::release(void *memory) {
  auto found = std::ranges::find(extents, memory, &Extent::memory);
  if (found == extents.end())
    return false;
  extents.erase(found);
  return true;
}

void Arena::reset() {
  extents.clear();
  turn = 0;
  // Last first, so that the next call gets them from the pool in the same
  // order.
  while (!blocks.empty())
    blocks.pop_back();
}

} // namespace mlarr
