#include "runtime/artifact/Model.h"

#include "runtime/artifact/Tensors.h"
#include "runtime/core/Arena.h"
#include "runtime/core/Cpu.h"

#include <numeric>
#include <ranges>

namespace mlarr {
namespace {

/// The targets that run on a device, best first.
std::vector<std::string> targetsFor(DeviceId device) {
  std::vector<std::string> targets;
  if (device == kHost) {
    for (std::string_view target : std::views::reverse(kCpuTargets))
      if (hostSupports(target))
        targets.emplace_back(target);
    return targets;
  }
  if (!hostSupports("x86-64-v2"))
    throw Error(ErrorKind::Runtime, "code for a GPU needs an x86-64 host");
  for (int level = Gpu::at(device).level; level >= 0; --level)
    for (std::string_view suffix : {std::string_view(), kTf32Suffix})
      targets.emplace_back(kGpuTargets[level]) += suffix;
  return targets;
}

const Manifest::Code &bestCode(const std::vector<Manifest::Code> &variants,
                               DeviceId device) {
  bool needsUpgrade = false;
  std::vector<std::string> targets = targetsFor(device);
  for (const std::string &target : targets) {
    for (const Manifest::Code &code : variants) {
      if (code.target != target)
        continue;
      if (code.hasKnownAbi)
        return code;
      needsUpgrade = true;
    }
  }
  if (needsUpgrade)
    throw Error(ErrorKind::Value,
                "its code needs a newer runtime; upgrade mlarr-runtime");
  std::string offered,
      machine = device == kHost ? "this CPU" : Gpu::at(device).label;
  for (const Manifest::Code &code : variants)
    offered += (offered.empty() ? "" : ", ") + code.target;
  throw Error(ErrorKind::Runtime, "it has code for " + offered + ", but " +
                                      machine + " runs at most " + targets[0] +
                                      "; export it for that target too");
}

/// What a call needs for itself. A thread keeps it, so that its lists keep
/// their memory and later calls allocate none.
struct Workspace {
  void reset(DeviceId next = kHost) {
    checker.reset(next);
    arguments.reset(next);
    state.clear();
    results.clear();
    outputs.clear();
    arena.reset();
  }

  CallChecker checker;
  Arguments arguments;
  std::vector<BufferRef> state;
  std::vector<Result> results;
  PendingOutputs outputs;
  Arena arena;
};

/// Only dense outputs stay on a GPU, and only for a caller that has tensors
/// there.
void downloadOutputs(const Manifest::Entry &entry,
                     std::span<const MlarrTensor> inputs,
                     std::span<Result> results) {
  bool usesGpu = std::ranges::any_of(inputs, &MlarrTensor::device);
  for (const TensorSpec &spec : entry.outputs) {
    size_t count = std::min(arrayCount(spec), results.size());
    if (!usesGpu || spec.storage != MLARR_DENSE)
      std::ranges::for_each(results.first(count), download);
    results = results.subspan(count);
  }
}

/// Moves the outputs out of the results, and returns the rest: the new state.
/// Callers size their reads by the manifest, so the code must agree with it.
std::span<Result> takeOutputs(const Manifest &manifest,
                              const Manifest::Entry &entry,
                              Workspace &call) try {
  std::span<Result> rest = call.results;
  size_t expected = entry.writes.size();
  for (const TensorSpec &spec : entry.outputs)
    expected += arrayCount(spec);
  if (rest.size() != expected ||
      std::ranges::count(rest, BufferRef(), &Result::buffer) > 0)
    throw Error(ErrorKind::Runtime, "it gave the wrong number of results");
  for (const TensorSpec &spec : entry.outputs) {
    call.outputs.add(spec, rest.first(arrayCount(spec)));
    rest = rest.subspan(arrayCount(spec));
  }
  call.checker.check("output", entry.outputs, call.outputs.view());
  for (size_t index = 0; index < rest.size(); ++index)
    call.checker.check({"state", manifest.state[entry.writes[index]].spec},
                       viewOf(rest[index]));
  return rest;
} catch (const Error &error) {
  if (error.kind == ErrorKind::Memory)
    throw;
  throw Error(ErrorKind::Runtime,
              std::string("the artifact's code contradicts its manifest: ") +
                  error.what());
}

} // namespace

Model::Model(const std::string &path, DeviceId device)
    : device(device), file(path),
      manifest(parseManifest(file.manifest(), file.data())),
      state(manifest.state, device), weights(manifest.weights.size()) {
  for (const Manifest::Entry &entry : manifest.entries)
    programs.push_back({&bestCode(entry.code, device)});
  for (auto &[code, library, kernel] : programs) {
    library = Library::load(code->bytes);
    kernel = library->find(code->function);
    if (!kernel)
      throw Error(ErrorKind::Value,
                  "its code lacks the function '" + code->function + "'");
    for (size_t position : code->weights)
      if (!weights[position])
        weights[position] = storedOn(device, manifest.weights[position]);
  }
}

void Model::run(size_t number, std::span<const MlarrTensor> inputs,
                std::span<MlarrTensor> outputs) {
  const Manifest::Entry &entry = manifest.entries[number];
  thread_local Workspace workspace;
  Workspace &call = workspace;
  auto reset = [](Workspace *used) { used->reset(); };
  std::unique_ptr<Workspace, decltype(reset)> resetAtEnd(&call);
  if (device != kHost)
    call.reset(device);

  call.checker.check("input", entry.inputs, inputs);
  for (size_t index = 0; index < inputs.size(); ++index) {
    checkContents({"input", entry.inputs[index]}, inputs[index]);
    call.arguments.add(inputs[index]);
  }
  std::unique_lock<ProcessLock> turn;
  if (!entry.writes.empty())
    turn = state.takeTurn();
  state.read(entry.reads, call.state);
  for (size_t index = 0; index < entry.reads.size(); ++index)
    call.arguments.add(call.state[index].data(),
                       manifest.state[entry.reads[index]].shape.data());
  const Program &program = programs[number];
  for (size_t position : program.code->weights)
    call.arguments.add(weights[position].data(),
                       manifest.weights[position].shape.data());

  if (device == kHost) {
    launch(program.kernel, call.arguments.finish(), nullptr, call.results,
           nullptr, &call.arena);
  } else {
    Gpu &gpu = Gpu::at(device);
    // The caller may reuse its memory after the call, even if it is
    // page-locked.
    if (call.arguments.hasUploads())
      gpu.synchronize();
    launchOnGpu(gpu, program.library->gpuCode, program.kernel,
                call.arguments.finish(), nullptr, call.results);
    downloadOutputs(entry, inputs, call.results);
  }
  state.write(entry.writes, takeOutputs(manifest, entry, call));
  call.outputs.handOver(outputs);
}

void Model::save(const std::string &path) const {
  std::vector<size_t> all(manifest.state.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<BufferRef> values;
  state.read(all, values);
  std::vector<ArtifactFile::Patch> patches;
  for (size_t position : all) {
    BufferRef &value = values[position];
    if (device != kHost)
      value = BufferRef::copyOf(value.data(), value.bytes(), device, kHost);
    patches.push_back({manifest.state[position].bytes, value.data()});
  }
  file.saveAs(path, patches);
}

} // namespace mlarr
