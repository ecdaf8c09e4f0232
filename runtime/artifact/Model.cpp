#include "runtime/artifact/Model.h"

#include "runtime/artifact/Tensors.h"
#include "runtime/core/Arena.h"
#include "runtime/core/Cpu.h"

#include <numeric>
#include <ranges>

namespace mlarr {
namespace {

const Manifest::Code &bestCode(const std::vector<Manifest::Code> &variants) {
  bool needsUpgrade = false;
  for (std::string_view target : std::views::reverse(kCpuTargets)) {
    for (const Manifest::Code &code : variants) {
      if (code.target != target || !hostSupports(target))
        continue;
      if (code.hasKnownAbi)
        return code;
      needsUpgrade = true;
    }
  }
  if (needsUpgrade)
    throw Error(ErrorKind::Value,
                "its code needs a newer runtime; upgrade mlarr-runtime");
  std::string offered, host(hostTarget());
  for (const Manifest::Code &code : variants)
    offered += (offered.empty() ? "" : ", ") + code.target;
  throw Error(ErrorKind::Runtime, "it has code for " + offered +
                                      ", but this CPU runs at most " + host +
                                      "; export it for that target too");
}

/// What a call needs for itself. A thread keeps it, so that its lists keep
/// their memory and later calls allocate none.
struct Workspace {
  void reset() {
    checker.reset();
    arguments.reset();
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

Model::Model(const std::string &path)
    : file(path), manifest(parseManifest(file.manifest(), file.data())),
      state(manifest.state) {
  for (const Manifest::Entry &entry : manifest.entries)
    programs.push_back({&bestCode(entry.code)});
  for (auto &[code, library, kernel] : programs) {
    library = Library::load(code->bytes);
    kernel = library->find(code->function);
    if (!kernel)
      throw Error(ErrorKind::Value,
                  "its code lacks the function '" + code->function + "'");
  }
}

void Model::run(size_t number, std::span<const MlarrTensor> inputs,
                std::span<MlarrTensor> outputs) {
  const Manifest::Entry &entry = manifest.entries[number];
  thread_local Workspace workspace;
  Workspace &call = workspace;
  auto reset = [](Workspace *used) { used->reset(); };
  std::unique_ptr<Workspace, decltype(reset)> resetAtEnd(&call);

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
  for (size_t position : programs[number].code->weights) {
    const Manifest::Weight &weight = manifest.weights[position];
    call.arguments.add(weight.bytes.data(), weight.shape.data());
  }

  launch(programs[number].kernel, call.arguments.finish(), nullptr,
         call.results, nullptr, &call.arena);
  state.write(entry.writes, takeOutputs(manifest, entry, call));
  call.outputs.handOver(outputs);
}

void Model::save(const std::string &path) const {
  std::vector<size_t> all(manifest.state.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<BufferRef> values;
  state.read(all, values);
  std::vector<ArtifactFile::Patch> patches;
  for (size_t position : all)
    patches.push_back(
        {manifest.state[position].bytes, values[position].data()});
  file.saveAs(path, patches);
}

} // namespace mlarr
