#include "runtime/artifact/Manifest.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Allocator.h"

#include <nlohmann/json.hpp>
#include <set>

namespace mlarr {
namespace {

using Json = nlohmann::json;

void require(bool condition, const std::string &rule) {
  if (!condition)
    throw Error(ErrorKind::Value, rule);
}

const Json &field(const Json &object, const std::string &key) {
  require(object.contains(key), "'" + key + "' is missing");
  return object[key];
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

auto parseList(const Json &object, const std::string &key, auto parseItem) {
  const Json &list = field(object, key);
  require(list.is_array(), "'" + key + "' must be a list");
  std::vector<decltype(parseItem(list))> items;
  for (const Json &item : list)
    items.push_back(parseItem(item));
  return items;
}

auto parseNamedList(const Json &object, const std::string &key,
                    auto parseItem) {
  auto items = parseList(object, key, parseItem);
  std::set<std::string_view> names;
  for (const auto &item : items)
    require(names.insert(item.name).second,
            "'" + key + "' has the name '" + item.name + "' twice");
  return items;
}

Dimension parseDimension(const Json &value) {
  if (value.is_null())
    return {};
  if (value.is_string())
    return {Dimension::kDynamic, parseName(value)};
  return {parseSize(value), ""};
}

TensorSpec parseSpec(const Json &object) {
  std::string dtypeName = parseName(field(object, "dtype"));
  std::optional<DType> dtype = dtypeNamed(dtypeName);
  require(dtype.has_value(), "the dtype '" + dtypeName + "' is unknown");
  TensorSpec spec{parseName(field(object, "name")), *dtype,
                  parseList(object, "shape", parseDimension)};
  require(spec.shape.size() <= kMaxRank, "'" + spec.name + "' has more than " +
                                             std::to_string(kMaxRank) +
                                             " axes");
  return spec;
}

Signature parseSignature(const Json &object) {
  return {parseName(field(object, "name")),
          parseNamedList(object, "inputs", parseSpec),
          parseNamedList(object, "outputs", parseSpec)};
}

std::string_view parseExtent(const Json &object, std::string_view data) {
  int64_t offset = parseSize(field(object, "offset"));
  int64_t size = parseSize(field(object, "bytes"));
  require(offset % kAlignment == 0, "offsets must be multiples of 64");
  require(size <= std::ssize(data) - offset,
          "a weight or code lies outside the file");
  return data.substr(offset, size);
}

Manifest::Weight parseWeight(const Json &object, std::string_view data) {
  TensorSpec spec = parseSpec(object);
  Manifest::Weight weight{{}, parseExtent(object, data)};
  for (const Dimension &dimension : spec.shape) {
    require(dimension.size != Dimension::kDynamic,
            "the weight '" + spec.name + "' must have a fixed shape");
    weight.shape.push_back(dimension.size);
  }
  require(checkedByteSize(itemSize(spec.dtype), weight.shape) ==
              std::ssize(weight.bytes),
          "the bytes of the weight '" + spec.name + "' do not fit its shape");
  return weight;
}

} // namespace

Manifest parseManifest(std::string_view text, std::string_view data) try {
  Json root = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  require(root.is_object(), "it is not a JSON object");
  Manifest manifest;
  manifest.entries = parseNamedList(root, "entries", parseSignature);
  manifest.weights = parseList(root, "weights", [&](const Json &object) {
    return parseWeight(object, data);
  });
  manifest.code = parseList(root, "code", [&](const Json &object) {
    return Manifest::Code{parseName(field(object, "target")),
                          parseExtent(object, data)};
  });
  require(!manifest.entries.empty(), "it has no entry point");
  require(!manifest.code.empty(), "it has no code");
  return manifest;
} catch (const Error &error) {
  throw Error(ErrorKind::Value,
              std::string("the manifest is malformed: ") + error.what());
}

} // namespace mlarr
