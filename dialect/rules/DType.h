// Element types. The compiler and the runtime share this header.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace mlarr {

/// Compiled code and artifacts store these numbers: only append.
enum class DType : uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

inline constexpr std::array<std::string_view, 13> kDTypeNames = {
    "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",  "uint16",
    "uint32", "uint64", "float16", "bfloat16", "float32", "float64"};
inline constexpr int kDTypeCount = kDTypeNames.size();

constexpr std::string_view nameOf(DType type) {
  return kDTypeNames[static_cast<int>(type)];
}

constexpr std::optional<DType> dtypeNamed(std::string_view name) {
  for (int code = 0; code < kDTypeCount; ++code)
    if (kDTypeNames[code] == name)
      return static_cast<DType>(code);
  return std::nullopt;
}

/// Bytes per element. A bool is one byte; compiled code writes 0 or 1.
constexpr int64_t itemSize(DType type) {
  constexpr int8_t sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[static_cast<int>(type)];
}

constexpr bool isFloat(DType type) { return type >= DType::Float16; }
constexpr bool isSigned(DType type) {
  return type >= DType::Int8 && type <= DType::Int64;
}
constexpr bool isUnsigned(DType type) {
  return type >= DType::UInt8 && type <= DType::UInt64;
}
constexpr bool isInteger(DType type) {
  return isSigned(type) || isUnsigned(type);
}

} // namespace mlarr
