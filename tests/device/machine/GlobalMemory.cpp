#include "tests/device/machine/GlobalMemory.h"

#include "tests/device/ptx/Program.h"

#include <cstring>

namespace device {

void fillWithPoison(std::span<uint8_t> bytes) {
  size_t done = 0;
  for (; done + 8 <= bytes.size(); done += 8)
    std::memcpy(&bytes[done], &poison, 8);
  for (; done < bytes.size(); ++done)
    bytes[done] = uint8_t(poison >> done % 8 * 8);
}

uint64_t GlobalMemory::allocate(int device, uint64_t bytes) {
  auto data = std::make_unique_for_overwrite<uint8_t[]>(bytes);
  fillWithPoison({data.get(), bytes});
  // A number rests for long before its next use, so that stale pointers fault.
  uint64_t number = allocations.size();
  if (released.size() > 65536) {
    number = released.front();
    released.pop_front();
  } else {
    allocations.emplace_back();
  }
  allocations[number] = {std::move(data), bytes, device};
  used.resize(std::max<size_t>(used.size(), device + 1));
  used[device] += bytes;
  return addressOf(number);
}

void GlobalMemory::release(uint64_t address) {
  find(address, 0, Status::InvalidValue);
  uint64_t number = numberOf(address);
  if (address != addressOf(number))
    fail(Status::InvalidValue, "the address does not start an allocation");
  used[allocations[number].device] -= allocations[number].bytes;
  allocations[number] = {};
  released.push_back(number);
}

uint8_t *GlobalMemory::find(uint64_t address, uint64_t bytes, Status status) {
  uint64_t number = numberOf(address);
  if (number >= allocations.size())
    fail(status, (void *)address, " is no device address");
  Allocation &allocation = allocations[number];
  if (!allocation.data)
    fail(status, (void *)address, " is in memory that was freed");
  uint64_t offset = address - addressOf(number);
  if (offset > allocation.bytes || bytes > allocation.bytes - offset)
    fail(status, bytes, " bytes at offset ", int64_t(offset),
         " are out of the bounds of an allocation of ", allocation.bytes);
  return allocation.data.get() + offset;
}

} // namespace device
