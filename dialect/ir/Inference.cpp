#include "dialect/ir/Inference.h"

#include "dialect/rules/StorageRules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr {
namespace {

/// A rule's view of an op, in which each dynamic size is a symbol.
class RuleInput {
public:
  /// Throws an Error if the op is malformed.
  RuleInput(StringRef opName, ValueRange operands, DictionaryAttr attributes)
      : call(*findOp(opName.split('.').second)) {
    for (Value operand : operands) {
      if (operand.getType().isIndex())
        indexOperands.push_back(operand);
      else
        call.operands.push_back(readTensor(operand));
    }
    for (const Parameter &parameter : call.op->attributes)
      call.attributes.push_back(readAttribute(parameter, attributes));
  }

  Value emit(const Dim &size, OpBuilder &builder, Location location) const {
    auto constant = [&](int64_t value) -> Value {
      return builder.create<arith::ConstantIndexOp>(location, value);
    };
    Value sum;
    for (const Term &term : size.symbolicTerms()) {
      Value product =
          term.coefficient == 1 ? Value() : constant(term.coefficient);
      for (const Atom &atom : term.factors)
        product = join<arith::MulIOp>(builder, product,
                                      emit(atom, builder, location));
      sum = join<arith::AddIOp>(builder, sum, product);
    }
    if (!sum || size.constantTerm() != 0)
      sum = join<arith::AddIOp>(builder, sum, constant(size.constantTerm()));
    return sum;
  }

  OpCall call;

private:
  static constexpr int64_t kWholeValue = -1;

  template <typename Op>
  static Value join(OpBuilder &builder, Value soFar, Value next) {
    return soFar ? builder.createOrFold<Op>(next.getLoc(), soFar, next) : next;
  }

  Value emit(const Atom &atom, OpBuilder &builder, Location location) const {
    auto atLeast = [&](const Dim &size, int64_t bound) {
      return join<arith::MaxSIOp>(builder, emit(size, builder, location),
                                  emit(bound, builder, location));
    };
    if (atom.kind == Atom::Kind::PositivePart)
      return atLeast(atom.operands[0], 0);
    if (atom.kind == Atom::Kind::FloorDiv)
      return join<arith::FloorDivSIOp>(
          builder, emit(atom.operands[0], builder, location),
          atLeast(atom.operands[1], 1));
    auto [value, axis] = symbols[atom.symbol];
    return axis == kWholeValue
               ? value
               : builder.createOrFold<tensor::DimOp>(location, value, axis);
  }

  Dim symbolFor(Value value, int64_t axis) {
    symbols.emplace_back(value, axis);
    return Dim::symbol(symbols.size() - 1);
  }

  static DType readDType(Type type) {
    if (std::optional<DType> dtype = dtypeOf(type))
      return *dtype;
    throw Error(ErrorKind::Type, "unsupported element type");
  }

  TensorType readTensor(Value operand) {
    auto type = dyn_cast<RankedTensorType>(operand.getType());
    if (!type)
      throw Error(ErrorKind::Type, "operands must be ranked tensors");
    TensorType result{readDType(type.getElementType()), {}};
    for (auto [axis, size] : llvm::enumerate(type.getShape()))
      result.shape.push_back(
          ShapedType::isDynamic(size) ? symbolFor(operand, axis) : Dim(size));
    return result;
  }

  template <typename Attr>
  static Attr require(DictionaryAttr attributes, const std::string &name) {
    if (Attr attribute = attributes ? attributes.getAs<Attr>(name) : Attr())
      return attribute;
    throw Error(ErrorKind::Value, "missing or invalid attribute " + name);
  }

  Dims readSizes(ArrayRef<int64_t> entries) {
    Dims sizes;
    for (int64_t entry : entries) {
      if (!ShapedType::isDynamic(entry))
        sizes.push_back(entry);
      else if (usedIndexOperands < indexOperands.size())
        sizes.push_back(
            symbolFor(indexOperands[usedIndexOperands++], kWholeValue));
      else
        throw Error(ErrorKind::Value, "a dynamic size has no operand");
    }
    return sizes;
  }

  AttributeValue readAttribute(const Parameter &parameter, DictionaryAttr all) {
    std::string name(parameter.name);
    switch (parameter.kind) {
    case ParameterKind::Bool:
      return require<BoolAttr>(all, name).getValue();
    case ParameterKind::Int:
      return require<IntegerAttr>(all, name).getValue().getSExtValue();
    case ParameterKind::Float:
      return require<FloatAttr>(all, name).getValueAsDouble();
    case ParameterKind::String:
      return require<StringAttr>(all, name).str();
    case ParameterKind::DType:
      return readDType(require<TypeAttr>(all, name).getValue());
    case ParameterKind::Ints:
      return require<DenseI64ArrayAttr>(all, name).asArrayRef().vec();
    case ParameterKind::Sizes:
      return readSizes(require<DenseI64ArrayAttr>(all, "static_" + name));
    default:
      llvm_unreachable("an operand among the attributes");
    }
  }

  SmallVector<Value> indexOperands;
  size_t usedIndexOperands = 0;
  SmallVector<std::pair<Value, int64_t>> symbols;
};

} // namespace

Type elementTypeOf(DType dtype, MLIRContext *context) {
  switch (dtype) {
  case DType::Bool:
    return IntegerType::get(context, 1);
  case DType::Float16:
    return Float16Type::get(context);
  case DType::BFloat16:
    return BFloat16Type::get(context);
  case DType::Float32:
    return Float32Type::get(context);
  case DType::Float64:
    return Float64Type::get(context);
  default:
    return IntegerType::get(context, 8 * itemSize(dtype),
                            isUnsigned(dtype) ? IntegerType::Unsigned
                                              : IntegerType::Signless);
  }
}

std::optional<DType> dtypeOf(Type elementType) {
  for (int code = kDTypeCount - 1; code >= 0; --code)
    if (elementTypeOf(DType(code), elementType.getContext()) == elementType)
      return DType(code);
  return std::nullopt;
}

bool areCompatibleResults(TypeRange inferred, TypeRange actual) {
  return llvm::equal(inferred, actual, [](Type a, Type b) {
    return getElementTypeOrSelf(a) == getElementTypeOrSelf(b) &&
           succeeded(verifyCompatibleShape(a, b));
  });
}

LogicalResult inferByRule(StringRef opName, MLIRContext *context,
                          std::optional<Location> location, ValueRange operands,
                          DictionaryAttr attributes,
                          SmallVectorImpl<Type> &results) {
  try {
    RuleInput input(opName, operands, attributes);
    for (const TensorType &result : input.call.infer()) {
      auto shape = llvm::map_to_vector(result.shape, [](const Dim &size) {
        return size.isStatic() ? size.constantTerm() : ShapedType::kDynamic;
      });
      results.push_back(
          RankedTensorType::get(shape, elementTypeOf(result.dtype, context)));
    }
    return success();
  } catch (const Error &error) {
    return emitOptionalError(location, error.what());
  }
}

LogicalResult reifyByRule(Operation *op, OpBuilder &builder,
                          ReifiedRankedShapedTypeDims &shapes) {
  try {
    RuleInput input(op->getName().getStringRef(), op->getOperands(),
                    op->getAttrDictionary());
    TensorTypes results = input.call.infer();
    for (auto [result, type] : llvm::zip(results, op->getResultTypes())) {
      SmallVector<OpFoldResult> &shape = shapes.emplace_back();
      for (auto [size, declared] :
           llvm::zip(result.shape, cast<ShapedType>(type).getShape())) {
        if (ShapedType::isDynamic(declared))
          shape.push_back(input.emit(size, builder, op->getLoc()));
        else
          shape.push_back(builder.getIndexAttr(declared));
      }
    }
    return success();
  } catch (const Error &error) {
    return op->emitError(error.what());
  }
}

StorageChoice chooseStorageByRule(Operation *op,
                                  std::vector<StorageType> storages,
                                  std::vector<Known> values) {
  RuleInput input(op->getName().getStringRef(), op->getOperands(),
                  op->getAttrDictionary());
  return chooseStorage(input.call, std::move(storages), std::move(values));
}

} // namespace mlarr
