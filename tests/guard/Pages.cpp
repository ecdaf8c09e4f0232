// Preloaded into a process whose runtime has no pool, this gives each buffer
// pages of its own, so that a kernel's stray access ends the process. See
// docs/testing.md.

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>

extern "C" void __libc_free(void *);
extern "C" void *__libc_memalign(size_t, size_t);

namespace {

constexpr size_t kPage = 4096, kAlignment = 64;
/// No address is used twice, so freed memory stays out of reach.
constexpr size_t kReserved = size_t{1} << 44;
/// Fresh memory reads as NaN, or as -1.
constexpr unsigned char kPoison = 0xff;
constexpr unsigned char kCanary = 0xa5;

std::atomic<char *> reserved;
std::atomic<size_t> used;

[[noreturn]] void fail(const char *message) {
  std::fprintf(stderr, "guard pages: %s\n", message);
  std::abort();
}

char *mapClosed(void *address, size_t bytes) {
  void *pages = mmap(address, bytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE |
                         (address ? MAP_FIXED : 0),
                     -1, 0);
  if (pages == MAP_FAILED)
    fail("out of mappings");
  return static_cast<char *>(pages);
}

size_t roundUp(size_t value, size_t step) {
  return (value + step - 1) / step * step;
}

/// A block's size stands before it. It ends as near to a closed page as its
/// alignment allows, and canaries fill the rest.
struct Layout {
  explicit Layout(size_t bytes)
      : padded(roundUp(bytes, kAlignment)),
        open(roundUp(padded + kAlignment, kPage)) {}
  size_t padded, open;
};

size_t &sizeOf(void *block) { return static_cast<size_t *>(block)[-1]; }

} // namespace

extern "C" [[gnu::visibility("default")]] int
posix_memalign(void **result, size_t alignment, size_t bytes) noexcept {
  if (alignment != kAlignment)
    return (*result = __libc_memalign(alignment, bytes)) ? 0 : ENOMEM;
  static char *start = reserved = mapClosed(nullptr, kReserved);
  Layout layout(bytes);
  size_t offset = used.fetch_add(layout.open + kPage);
  if (offset + layout.open >= kReserved ||
      mprotect(start + offset, layout.open, PROT_READ | PROT_WRITE) != 0)
    return ENOMEM;
  char *block = start + offset + layout.open - layout.padded;
  sizeOf(block) = bytes;
  std::memset(block, kPoison, bytes);
  std::memset(block + bytes, kCanary, layout.padded - bytes);
  *result = block;
  return 0;
}

extern "C" [[gnu::visibility("default")]] void free(void *memory) noexcept {
  auto *block = static_cast<unsigned char *>(memory);
  char *start = reserved;
  if (!start || uintptr_t(block) - uintptr_t(start) >= kReserved)
    return __libc_free(memory);
  Layout layout(sizeOf(block));
  unsigned char *end = block + layout.padded;
  if (std::any_of(block + sizeOf(block), end,
                  [](unsigned char byte) { return byte != kCanary; }))
    fail("something wrote past the end of a buffer");
  mapClosed(end - layout.open, layout.open);
}
