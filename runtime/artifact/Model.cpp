#include "runtime/artifact/Model.h"

#include "runtime/core/Cpu.h"

#include <ranges>

namespace mlarr {
namespace {

const Manifest::Code &bestCode(const std::vector<Manifest::Code> &variants) {
  for (std::string_view target : std::views::reverse(kCpuTargets))
    for (const Manifest::Code &code : variants)
      if (code.target == target && hostSupports(target))
        return code;
  std::string offered, host(hostTarget());
  for (const Manifest::Code &code : variants)
    offered += (offered.empty() ? "" : ", ") + code.target;
  throw Error(ErrorKind::Runtime, "it has code for " + offered +
                                      ", but this CPU runs at most " + host +
                                      "; export it for that target too");
}

void checkData(const TensorSpec &spec, const MlarrTensor &tensor) {
  if (std::ranges::count(tensor.shape, tensor.shape + tensor.rank, 0) > 0)
    return;
  if (!tensor.data)
    throw Error(ErrorKind::Value, "input '" + spec.name + "' has null data");
  int64_t alignment = itemSize(spec.dtype);
  if (reinterpret_cast<uintptr_t>(tensor.data) % alignment != 0)
    throw Error(ErrorKind::Value, "the data of input '" + spec.name +
                                      "' must be aligned to " +
                                      std::to_string(alignment) + " bytes");
}

/// Callers size their reads by the manifest, so the code must agree with it.
void checkResults(CallChecker &checker, const std::vector<Result> &results) {
  std::vector<MlarrTensor> outputs;
  for (const Result &result : results)
    outputs.push_back(viewOf(result));
  try {
    if (std::ranges::count(outputs, nullptr, &MlarrTensor::data) > 0)
      throw Error(ErrorKind::Runtime, "an output is missing");
    checker.checkOutputs(outputs);
  } catch (const Error &error) {
    throw Error(ErrorKind::Runtime,
                std::string("the artifact's code contradicts its manifest: ") +
                    error.what());
  }
}

} // namespace

MlarrTensor viewOf(const Result &result) {
  return {result.buffer.data(), result.shape.data(),
          static_cast<int32_t>(result.shape.size()),
          static_cast<MlarrDType>(result.dtype), nullptr};
}

Model::Model(const std::string &path)
    : file(path), manifest(parseManifest(file.manifest(), file.data())) {
  const Manifest::Code &code = bestCode(manifest.code);
  chosenTarget = code.target;
  library = Library::load(code.bytes);
  for (const Signature &entry : manifest.entries) {
    kernels.push_back(library->find(entry.name));
    if (!kernels.back())
      throw Error(ErrorKind::Value,
                  "its code lacks the entry point '" + entry.name + "'");
  }
}

std::vector<Result> Model::run(size_t entry,
                               std::span<const MlarrTensor> inputs) const {
  const Signature &signature = manifest.entries[entry];
  CallChecker checker(signature);
  checker.checkInputs(inputs);

  std::vector<MlarrArgument> arguments;
  arguments.reserve(inputs.size() + manifest.weights.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    checkData(signature.inputs[index], inputs[index]);
    arguments.push_back({inputs[index].data, inputs[index].shape});
  }
  for (const Manifest::Weight &weight : manifest.weights)
    arguments.push_back({weight.bytes.data(), weight.shape.data()});

  std::vector<Result> results;
  launch(kernels[entry], arguments.data(), nullptr, results);
  checkResults(checker, results);
  return results;
}

} // namespace mlarr
