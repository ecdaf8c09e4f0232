#pragma once

#include "tests/device/Fault.h"

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

namespace device {

void fillWithPoison(std::span<uint8_t> bytes);

/// The allocations of all devices. An address holds its allocation's number,
/// and is not canonical on the host, which crashes if it reads one.
class GlobalMemory {
public:
  struct Allocation {
    std::unique_ptr<uint8_t[]> data;
    uint64_t bytes = 0;
    int device = -1;
  };

  uint64_t allocate(int device, uint64_t bytes);
  void release(uint64_t address);
  uint64_t usedBy(int device) const {
    return size_t(device) < used.size() ? used[device] : 0;
  }

  /// Raises `status` unless the range is in one live allocation.
  uint8_t *find(uint64_t address, uint64_t bytes, Status status);
  /// Of an address that was found.
  int deviceOf(uint64_t address) const {
    return allocations[numberOf(address)].device;
  }

  /// Addresses below this one are not global.
  static constexpr uint64_t base = uint64_t(1) << 60;

private:
  static constexpr unsigned numberShift = 40;
  /// The driver promises this alignment and no more.
  static constexpr uint64_t alignment = 256;

  static uint64_t numberOf(uint64_t address) {
    return (address - base) >> numberShift;
  }
  static uint64_t addressOf(uint64_t number) {
    return base + (number << numberShift) + alignment;
  }

  std::vector<Allocation> allocations;
  std::deque<uint64_t> released;
  std::vector<uint64_t> used;
};

} // namespace device
