#include "lowering/cpu/Services.h"

#include "lowering/cpu/Buffers.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace mlarr {
namespace {

/// What upstream's conversion makes of a memref: two pointers, an offset, the
/// sizes and the strides.
Type descriptorType(Emitter &e, MemRefType type) {
  Type i64 = e.builder.getI64Type();
  SmallVector<Type> fields{pointerType(e), pointerType(e), i64};
  if (type.getRank())
    fields.append(2, LLVM::LLVMArrayType::get(i64, type.getRank()));
  return LLVM::LLVMStructType::getLiteral(type.getContext(), fields);
}

Type withoutIndex(Emitter &e, Type type) {
  if (!getElementTypeOrSelf(type).isIndex())
    return type;
  auto vector = dyn_cast<VectorType>(type);
  return vectorOf(e.builder.getI64Type(), vector ? vector.getNumElements() : 0);
}

Value withoutIndex(Emitter &e, Value value) {
  return castTo(e, withoutIndex(e, value.getType()), value);
}

Value descriptorFor(Emitter &e, Value data, MemRefType type,
                    ValueRange dynamicSizes) {
  auto descriptor =
      MemRefDescriptor::undef(e.builder, e.loc, descriptorType(e, type));
  descriptor.setAlignedPtr(e.builder, e.loc, data);
  // What the type says is never read from the descriptor of a dense buffer,
  // but a cast may forget it.
  descriptor.setConstantOffset(e.builder, e.loc, 0);
  Vals sizes;
  auto dynamicSize = dynamicSizes.begin();
  for (int64_t size : type.getShape())
    sizes.push_back(ShapedType::isDynamic(size) ? e(*dynamicSize++)
                                                : e.index(size));
  for (auto [axis, size, stride] :
       llvm::enumerate(sizes, denseStrides(e, sizes))) {
    descriptor.setSize(e.builder, e.loc, axis, withoutIndex(e, size));
    descriptor.setStride(e.builder, e.loc, axis, withoutIndex(e, stride));
  }
  return castTo(e, type, descriptor);
}

/// The data and the dynamic sizes of a result of `bufferAt`; else nothing.
ValueRange partsOf(Value buffer) {
  auto op = buffer.getDefiningOp<UnrealizedConversionCastOp>();
  if (op && isa<MemRefType>(buffer.getType()) &&
      isa<LLVM::LLVMPointerType>(op.getOperand(0).getType()))
    return op.getOperands();
  return {};
}

} // namespace

Type pointerType(Emitter &e) {
  return LLVM::LLVMPointerType::get(e.builder.getContext());
}

Value castTo(Emitter &e, Type type, Value value) {
  if (value.getType() == type)
    return value;
  auto cast = value.getDefiningOp<UnrealizedConversionCastOp>();
  if (cast && cast.getOperand(0).getType() == type)
    return cast.getOperand(0);
  return e.create<UnrealizedConversionCastOp>(type, value).getResult(0);
}

Value constantI64(Emitter &e, int64_t value) {
  return e.create<LLVM::ConstantOp>(e.builder.getI64IntegerAttr(value));
}

LLVM::GlobalOp stringConstant(Location loc, StringRef name, StringRef text) {
  OpBuilder builder(loc.getContext());
  std::string bytes = text.str() + '\0';
  auto type = LLVM::LLVMArrayType::get(builder.getI8Type(), bytes.size());
  return builder.create<LLVM::GlobalOp>(loc, type, /*isConstant=*/true,
                                        LLVM::Linkage::Private, name,
                                        builder.getStringAttr(bytes));
}

Value addBytes(Emitter &e, Value pointer, int64_t bytes) {
  if (!bytes)
    return pointer;
  return e.create<LLVM::GEPOp>(pointer.getType(), e.builder.getI8Type(),
                               pointer, ArrayRef<LLVM::GEPArg>{int32_t(bytes)});
}

Value loadAt(Emitter &e, Type type, Value pointer, int64_t bytes) {
  Type stored = withoutIndex(e, type);
  return castTo(e, type,
                e.create<LLVM::LoadOp>(stored, addBytes(e, pointer, bytes),
                                       /*alignment=*/alignof(int64_t)));
}

Value storeOnStack(Emitter &e, ValueRange values, ArrayRef<int64_t> offsets,
                   int64_t bytes) {
  if (values.empty())
    return e.create<LLVM::ZeroOp>(pointerType(e));
  Value memory =
      e.create<LLVM::AllocaOp>(pointerType(e), e.builder.getI8Type(),
                               constantI64(e, bytes), alignof(int64_t));
  for (auto [value, offset] : llvm::zip_equal(values, offsets)) {
    Value address = addBytes(e, memory, offset);
    e.create<LLVM::StoreOp>(withoutIndex(e, value), address, alignof(int64_t));
  }
  return memory;
}

Value arrayOnStack(Emitter &e, ValueRange integers) {
  SmallVector<int64_t> offsets;
  for (size_t i = 0; i < integers.size(); ++i)
    offsets.push_back(i * sizeof(int64_t));
  return storeOnStack(e, integers, offsets, integers.size() * sizeof(int64_t));
}

Value dataOf(Emitter &e, Value buffer) {
  buffer = stripDenseViews(buffer);
  if (ValueRange parts = partsOf(buffer); !parts.empty())
    return parts[0];
  Type descriptor = descriptorType(e, cast<MemRefType>(buffer.getType()));
  return MemRefDescriptor(castTo(e, descriptor, buffer))
      .alignedPtr(e.builder, e.loc);
}

Value bufferAt(Emitter &e, Value data, MemRefType type,
               ValueRange dynamicSizes) {
  SmallVector<Value> parts{data};
  llvm::append_range(parts, dynamicSizes);
  return e.create<UnrealizedConversionCastOp>(type, parts).getResult(0);
}

void describeBuffers(Operation *root) {
  root->walk([](UnrealizedConversionCastOp op) {
    Value buffer = op.getResult(0);
    ValueRange parts = partsOf(buffer);
    if (parts.empty())
      return;
    OpBuilder builder(op);
    Emitter e(builder, op.getLoc());
    buffer.replaceAllUsesWith(descriptorFor(
        e, parts[0], cast<MemRefType>(buffer.getType()), parts.drop_front()));
    op.erase();
  });
}

Value currentServices(Emitter &e) {
  Region *region = e.builder.getInsertionBlock()->getParent();
  return region->getParentOfType<func::FuncOp>().getArgument(0);
}

Value callService(Emitter &e, size_t offset, Type result,
                  ValueRange arguments) {
  Value services = currentServices(e);
  SmallVector<Value> operands{loadAt(e, pointerType(e), services, offset),
                              services};
  for (Value argument : arguments)
    operands.push_back(withoutIndex(e, argument));
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : LLVM::LLVMVoidType::get(e.builder.getContext()),
      llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  return e.create<LLVM::CallOp>(type, operands).getResult();
}

} // namespace mlarr
