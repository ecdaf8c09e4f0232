// Chooses the device that a call runs on.
#pragma once

#include "runtime/dispatch/Tensor.h"
#include "runtime/python/Bindings.h"

namespace mlarr::python {

/// Whether a GPU has been opened. Until then, calls skip all that is below.
inline bool gpusInUse = false;

/// The `Device` of an open GPU, which arrays in its memory carry.
nb::handle labelOf(DeviceId gpu);
/// The host, for any other object than such a label.
DeviceId deviceOf(nb::handle label);

/// The device that the thread has chosen, or else that of the first tensor on a
/// GPU. A call copies its other tensors there.
DeviceId chooseDevice(std::span<const Tensor *const> tensors);

/// Chooses a device for the thread's calls while it lives.
class DeviceChoice {
public:
  explicit DeviceChoice(DeviceId device)
      : outer(std::exchange(threadMode.device, device)) {}
  DeviceChoice(const DeviceChoice &) = delete;
  ~DeviceChoice() { threadMode.device = outer; }

private:
  DeviceId outer;
};

/// Devices that run the same code have the same number, which is 0 for the
/// host.
int targetNumber(DeviceId device);
inline constexpr int kTargetCount = 5;
std::string targetName(DeviceId device);

} // namespace mlarr::python
