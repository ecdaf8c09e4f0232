#include "runtime/artifact/State.h"

#include "dialect/rules/Error.h"
#include "runtime/artifact/Tensors.h"
#include "runtime/gpu/Gpu.h"

#include <random>
#include <unistd.h>

namespace mlarr {
namespace {

struct RandomKey {
  static constexpr uint64_t kUnseeded = UINT64_MAX;

  uint64_t seed, stream;
};

bool isUnseededKey(const Manifest::Variable &variable) {
  return variable.isRandomKey &&
         reinterpret_cast<const RandomKey *>(variable.bytes.data())->stream ==
             RandomKey::kUnseeded;
}

} // namespace

void ProcessLock::lock() {
  pid_t self = getpid();
  while (holder.exchange(self) == self)
    holder.wait(self);
}

void ProcessLock::unlock() {
  holder = 0;
  holder.notify_one();
}

State::State(const std::vector<Manifest::Variable> &variables, DeviceId device)
    : variables(variables), device(device) {
  for (const Manifest::Variable &variable : variables)
    buffers.push_back(storedOn(device, variable));
  if (std::ranges::any_of(variables, isUnseededKey)) {
    std::random_device entropy;
    seed(std::uniform_int_distribution<uint64_t>()(entropy));
  }
}

void State::read(Positions positions, std::vector<BufferRef> &values) const {
  values.clear();
  if (positions.empty())
    return;
  std::lock_guard lock(access);
  for (size_t position : positions)
    values.push_back(buffers[position]);
}

void State::write(Positions positions, std::span<Result> values) {
  if (positions.empty())
    return;
  std::lock_guard lock(access);
  for (size_t index = 0; index < positions.size(); ++index)
    std::swap(buffers[positions[index]], values[index].buffer);
}

void State::copyOut(std::span<const char *const> names,
                    std::span<MlarrTensor> tensors) const {
  std::vector<size_t> positions = find(names);
  std::vector<BufferRef> values;
  read(positions, values);
  PendingOutputs outputs;
  for (size_t index = 0; index < positions.size(); ++index) {
    Result copy = copyOf(positions[index], values[index].data(), device, kHost);
    outputs.add(variables[positions[index]].spec, {&copy, 1});
  }
  outputs.handOver(tensors);
}

void State::copyIn(std::span<const char *const> names,
                   std::span<const MlarrTensor> tensors) {
  std::vector<size_t> positions = find(names);
  std::vector<Result> values;
  for (size_t index = 0; index < positions.size(); ++index) {
    Subject subject{"state", variables[positions[index]].spec};
    CallChecker(device).check(subject, tensors[index]);
    checkContents(subject, tensors[index]);
    values.push_back(copyOf(positions[index], tensors[index].data,
                            tensors[index].device, device));
  }
  // The caller may now reuse its memory, even if that is page-locked.
  if (device != kHost)
    Gpu::at(device).synchronize();
  std::unique_lock lock = takeTurn();
  write(positions, values);
}

void State::seed(uint64_t seed) {
  RandomKey key{seed, 0};
  for (size_t position = 0; position < variables.size(); ++position) {
    if (!variables[position].isRandomKey)
      continue;
    Result value = copyOf(position, &key, kHost, device);
    std::unique_lock lock = takeTurn();
    write({&position, 1}, {&value, 1});
  }
}

std::vector<size_t> State::find(std::span<const char *const> names) const {
  std::vector<size_t> positions;
  for (const char *name : names) {
    if (!name)
      throw Error(ErrorKind::Value, "a name is null");
    auto found = std::ranges::find_if(
        variables, [&](auto &variable) { return variable.spec.name == name; });
    if (found == variables.end())
      throw Error(ErrorKind::Value,
                  "the model has no state named '" + std::string(name) + "'");
    positions.push_back(found - variables.begin());
  }
  return positions;
}

Result State::copyOf(size_t position, const void *data, DeviceId source,
                     DeviceId target) const {
  const Manifest::Variable &variable = variables[position];
  return {BufferRef::copyOf(data, variable.bytes.size(), source, target),
          variable.spec.dtype, variable.shape};
}

BufferRef storedOn(DeviceId device, const Manifest::Weight &tensor) {
  std::string_view bytes = tensor.bytes;
  if (device != kHost)
    return BufferRef::copyOf(bytes.data(), bytes.size(), kHost, device);
  return BufferRef::adopt(const_cast<char *>(bytes.data()), bytes.size(),
                          nullptr, nullptr);
}

} // namespace mlarr
