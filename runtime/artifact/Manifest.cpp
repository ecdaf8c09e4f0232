#include "runtime/artifact/Manifest.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Allocator.h"
#include "runtime/core/Cpu.h"
#include "runtime/gpu/Gpu.h"

#include <nlohmann/json.hpp>
#include <set>

namespace mlarr {
namespace {

using Json = nlohmann::json;

/// Rises when MlarrServices grows.
constexpr int64_t kKernelAbi = 2;

/// The parts of the rule are joined only if it is broken.
void require(bool condition, const auto &...rule) {
  if (!condition)
    throw Error(ErrorKind::Value, (std::string() + ... + rule));
}

const Json &field(const Json &object, const char *key) {
  auto found = object.find(key);
  require(found != object.end(), "'", key, "' is missing");
  return *found;
}

int64_t parseSize(const Json &value) {
  require(value.is_number_unsigned() && value.get<uint64_t>() <= INT64_MAX,
          "sizes and offsets must be whole numbers below 2^63");
  return value.get<int64_t>();
}

/// Names reach C callers, so they hold no NUL.
std::string parseName(const Json &value) {
  std::string name = value.is_string() ? value.get<std::string>() : "";
  require(!name.empty() && name.find('\0') == name.npos,
          "names must be nonempty strings without NUL");
  return name;
}

auto parseList(const Json &object, const char *key, auto parseItem) {
  const Json &list = field(object, key);
  require(list.is_array(), "'", key, "' must be a list");
  std::vector<decltype(parseItem(list))> items;
  for (const Json &item : list)
    items.push_back(parseItem(item));
  return items;
}

auto parseNamedList(const Json &object, const char *key, auto parseItem) {
  std::set<std::string> names;
  return parseList(object, key, [&](const Json &item) {
    std::string name = parseName(field(item, "name"));
    require(names.insert(name).second, "'", key, "' has the name '", name,
            "' twice");
    return parseItem(item);
  });
}

std::vector<size_t> parsePositions(const Json &object, const char *key,
                                   size_t count) {
  return parseList(object, key, [&](const Json &item) {
    size_t position = parseSize(item);
    require(position < count, "'", key, "' refers to a missing tensor");
    return position;
  });
}

Dimension parseDimension(const Json &value) {
  if (value.is_null())
    return {};
  if (value.is_string())
    return {Dimension::kDynamic, parseName(value)};
  return {parseSize(value), ""};
}

DType parseDType(const Json &value) {
  std::string name = parseName(value);
  std::optional<DType> dtype = dtypeNamed(name);
  require(dtype.has_value(), "the dtype '", name, "' is unknown");
  return *dtype;
}

TensorSpec parseDenseSpec(const Json &object, std::string name) {
  TensorSpec spec{std::move(name), parseDType(field(object, "dtype")),
                  parseList(object, "shape", parseDimension)};
  require(spec.shape.size() <= kMaxRank, "a tensor has more than 32 axes");
  return spec;
}

TensorSpec parseSpec(const Json &object) {
  TensorSpec spec = parseDenseSpec(object, parseName(field(object, "name")));
  std::string storage = parseName(field(object, "storage"));
  auto found = std::ranges::find(kStorageNames, storage);
  require(found != kStorageNames.end(), "the storage '", storage,
          "' is unknown");
  spec.storage = found - kStorageNames.begin();
  if (spec.storage == MLARR_DENSE)
    return spec;
  spec.indexType = parseDType(field(object, "index_dtype"));
  require(spec.indexType == DType::Int32 || spec.indexType == DType::Int64,
          "indices must be int32 or int64");
  require(spec.storage == MLARR_CSR ? spec.shape.size() == 2
                                    : !spec.shape.empty(),
          "'", spec.name, "' has the wrong number of axes for ", storage);
  return spec;
}

std::string_view parseExtent(const Json &object, std::string_view data) {
  int64_t offset = parseSize(field(object, "offset"));
  int64_t size = parseSize(field(object, "bytes"));
  require(offset % kAlignment == 0, "offsets must be multiples of 64");
  require(size <= std::ssize(data) - offset,
          "a weight or code lies outside the file");
  return data.substr(offset, size);
}

Manifest::Weight parseStored(const Json &object, const TensorSpec &spec,
                             std::string_view data) {
  Manifest::Weight weight{{}, parseExtent(object, data)};
  for (const Dimension &dimension : spec.shape) {
    require(dimension.size != Dimension::kDynamic,
            "a stored tensor must have a fixed shape");
    weight.shape.push_back(dimension.size);
  }
  require(checkedByteSize(itemSize(spec.dtype), weight.shape) ==
              std::ssize(weight.bytes),
          "the bytes of a stored tensor do not fit its shape");
  return weight;
}

Manifest::Variable parseVariable(const Json &object, std::string_view data) {
  TensorSpec spec = parseDenseSpec(object, parseName(field(object, "name")));
  Manifest::Variable variable{parseStored(object, spec, data), spec};
  variable.isRandomKey =
      object.contains("role") && parseName(object["role"]) == "random_key";
  require(!variable.isRandomKey ||
              (spec.dtype == DType::UInt64 && variable.shape == Shape{2}),
          "a random key must be two uint64");
  return variable;
}

Manifest::Code parseCode(const Json &object, const Manifest &manifest,
                         std::string_view data) {
  Manifest::Code code{parseName(field(object, "target"))};
  if (std::ranges::count(kCpuTargets, code.target) == 0 &&
      gpuLevelOf(code.target) < 0)
    return code;
  code.hasKnownAbi = parseSize(field(object, "abi")) <= kKernelAbi;
  if (code.hasKnownAbi) {
    code.function = parseName(field(object, "function"));
    code.bytes = parseExtent(object, data);
    code.weights = parsePositions(object, "weights", manifest.weights.size());
  }
  return code;
}

Manifest::Entry parseEntry(const Json &object, const Manifest &manifest,
                           std::string_view data) {
  Manifest::Entry entry;
  entry.name = parseName(field(object, "name"));
  entry.inputs = parseNamedList(object, "inputs", parseSpec);
  entry.outputs = parseNamedList(object, "outputs", parseSpec);
  entry.reads = parsePositions(object, "reads", manifest.state.size());
  entry.writes = parsePositions(object, "writes", manifest.state.size());
  entry.code = parseList(object, "code", [&](const Json &code) {
    return parseCode(code, manifest, data);
  });
  require(!entry.code.empty(), "'", entry.name, "' has no code");
  return entry;
}

} // namespace

Manifest parseManifest(std::string_view text, std::string_view data) try {
  Json root = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  require(root.is_object(), "it is not a JSON object");
  Manifest manifest;
  manifest.weights = parseList(root, "weights", [&](const Json &object) {
    return parseStored(object, parseDenseSpec(object, ""), data);
  });
  const char *stateEnd = data.data();
  manifest.state = parseNamedList(root, "state", [&](const Json &object) {
    Manifest::Variable variable = parseVariable(object, data);
    require(variable.bytes.data() >= stateEnd,
            "the tensors of the state must follow one another");
    stateEnd = variable.bytes.data() + variable.bytes.size();
    return variable;
  });
  manifest.entries = parseNamedList(root, "entries", [&](const Json &object) {
    return parseEntry(object, manifest, data);
  });
  require(!manifest.entries.empty(), "it has no entry point");
  return manifest;
} catch (const Error &error) {
  throw Error(ErrorKind::Value,
              std::string("the manifest is malformed: ") + error.what());
}

} // namespace mlarr
