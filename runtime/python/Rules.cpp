// The shape and dtype rules, for the tracer.
#include "dialect/rules/StorageRules.h"
#include "runtime/python/Op.h"

#include <nanobind/stl/string.h>

namespace mlarr::python {
namespace {

nb::tuple termsOf(const Dim &size);

nb::tuple describe(const Atom &atom) {
  if (atom.kind == Atom::Kind::Symbol)
    return nb::make_tuple("symbol", atom.symbol);
  if (atom.kind == Atom::Kind::PositivePart)
    return nb::make_tuple("positive_part", termsOf(atom.operands[0]));
  return nb::make_tuple("floor_div", termsOf(atom.operands[0]),
                        termsOf(atom.operands[1]));
}

/// (constant, ((coefficient, (atom, ...)), ...))
nb::tuple termsOf(const Dim &size) {
  return nb::make_tuple(size.constantTerm(),
                        mapToTuple(size.symbolicTerms(), [](const Term &term) {
                          return nb::make_tuple(
                              term.coefficient,
                              mapToTuple(term.factors, describe));
                        }));
}

/// Each operand starts with its dtype and its shape.
OpCall readCall(nb::handle op, nb::handle operands, nb::dict attributes) {
  OpCall call(opOf(op));
  for (nb::handle operand : operands)
    call.operands.push_back(
        {readDType(operand[0]),
         std::get<Dims>(readAttribute(ParameterKind::Sizes, operand[1]))});
  call.attributes = readAttributes(*call.op, attributes);
  return call;
}

/// Returns ((dtype, shape), ...) and the assumptions ((size, is_zero), ...).
nb::tuple infer(nb::handle op, nb::handle operands, nb::dict attributes) {
  OpCall call = readCall(op, operands, attributes);
  nb::tuple results = mapToTuple(call.infer(), [](const TensorType &type) {
    return nb::make_tuple(
        toPython(type.dtype),
        mapToTuple(type.shape, [](const Dim &size) { return toPython(size); }));
  });
  return nb::make_tuple(
      results, mapToTuple(call.assumptions, [](const Assumption &assumption) {
        return nb::make_tuple(toPython(assumption.size),
                              assumption.relation ==
                                  Assumption::Relation::Zero);
      }));
}

/// Each operand is (dtype, shape, storage, number or None).
nb::tuple inferStorage(nb::handle op, nb::handle operands,
                       nb::dict attributes) {
  OpCall call = readCall(op, operands, attributes);
  std::vector<StorageType> storages;
  std::vector<Known> values;
  for (nb::handle operand : operands) {
    storages.push_back(StorageType::parse(nb::cast<std::string>(operand[2])));
    values.push_back(operand[3].is_none() ? kUnknown
                                          : double(nb::float_(operand[3])));
  }
  StorageChoice choice = chooseStorage(call, storages, values);
  nb::str result(choice.result.text().c_str());
  return nb::make_tuple(
      mapToTuple(call.infer(), [&](const TensorType &) { return result; }),
      choice.fallsBack,
      choice.pattern ? nb::object(nb::int_(*choice.pattern)) : nb::none());
}

nb::tuple describeStorage(const std::string &text) {
  StorageType storage = StorageType::parse(text);
  auto describeLevel = [](const Level &level) {
    return nb::make_tuple(level.axis, nameOf(level.format), level.unique,
                          level.divisor, level.modulus);
  };
  auto describePart = [](const IndexArray &part) {
    return nb::make_tuple(part.isPositions ? "positions" : "coordinates",
                          part.level, toPython(part.dtype));
  };
  return nb::make_tuple(storage.text(),
                        mapToTuple(storage.levels, describeLevel),
                        mapToTuple(storage.parts(), describePart));
}

/// Each operand is a dtype or a Python number.
nb::tuple operandDTypes(nb::handle op, nb::handle operands) {
  std::vector<OperandType> types;
  for (nb::handle operand : operands) {
    std::optional<Scalar> scalar = readScalar(operand);
    types.push_back({scalar ? DType::Bool : readDType(operand), scalar});
  }
  std::vector<DType> computed(types.size());
  promoteOperands(opOf(op), types, computed);
  return mapToTuple(computed, [](DType dtype) { return toPython(dtype); });
}

nb::bytes scalarBytes(nb::handle number, nb::handle dtype) {
  DType type = readDType(dtype);
  uint64_t bits = scalarBits(readScalar(number).value(), type);
  return nb::bytes(&bits, itemSize(type));
}

template <typename Combine>
void bindSizeFunction(nb::module_ &module, const char *name, Combine combine) {
  module.def(name, [combine](nb::handle a, nb::handle b) {
    return toPython(combine(readDim(a), readDim(b)));
  });
}

} // namespace

void bindRules(nb::module_ &module) {
  nb::class_<Dim>(module, "SizeExpr")
      .def_static("symbol", Dim::symbol)
      .def("terms", termsOf)
      .def("is_non_negative", &Dim::isNonNegative);
  bindSizeFunction(module, "size_add", std::plus<Dim>());
  bindSizeFunction(module, "size_subtract", std::minus<Dim>());
  bindSizeFunction(module, "size_multiply", std::multiplies<Dim>());
  bindSizeFunction(module, "size_floor_divide",
                   [](const Dim &a, const Dim &b) { return floorDiv(a, b); });
  bindSizeFunction(module, "size_min", minOf);
  bindSizeFunction(module, "size_max", maxOf);

  module.def("infer", infer);
  module.def("infer_storage", inferStorage);
  module.def("describe_storage", describeStorage);
  module.def("operand_dtypes", operandDTypes);
  module.def("scalar_bytes", scalarBytes);
  module.def("default_float", [] { return toPython(defaultFloat()); });
  module.def("set_default_float",
             [](nb::handle dtype) { defaultFloat() = readDType(dtype); });
  module.attr("MAX_RANK") = kMaxRank;
  module.attr("DTYPE_NAMES") = mapToTuple(
      kDTypeNames, [](auto name) { return nb::str(name.data(), name.size()); });
}

} // namespace mlarr::python
