// The state of one function's conversion, and the conversion of each op.
#pragma once

#include "dialect/ir/Dialect.h"
#include "lowering/cpu/Buffers.h"
#include "lowering/linalg/NestBuilder.h"
#include "lowering/linalg/conversion/Scalars.h"

namespace mlarr::conversion {

/// A tensor of the linalg stage, with what its type no longer tells. Sizes go
/// along so that no `tensor.dim` keeps a fused tensor alive.
struct Tensor {
  mlir::Value value;
  DType dtype;
  Vals sizes;
  /// The stored element, if it is one constant throughout.
  mlir::TypedAttr splat = {};

  int rank() const { return sizes.size(); }
  /// The product of the sizes of the axes from `begin` up to `end`.
  Val count(Emitter &e, int begin, int end) const {
    return productOf(e, llvm::ArrayRef(sizes).slice(begin, end - begin));
  }
  Val count(Emitter &e) const { return count(e, 0, rank()); }
};

/// Where a slice reads or an update writes.
struct Window {
  Vals offsets, sizes;
  llvm::SmallVector<int64_t> strides;
};

class Converter {
public:
  explicit Converter(Emitter &e) : e(e) {}

  Tensor operator[](mlir::Value original) const { return tensors.at(original); }
  llvm::SmallVector<Tensor> operator[](mlir::ValueRange originals) const;
  /// The smallest known tensor that broadcasts to `original`.
  Tensor beforeBroadcast(mlir::Value original);
  /// Records `tensor`, with any static sizes that only `original` has.
  void define(mlir::Value original, Tensor tensor);

  /// Reads a list of static and dynamic entries.
  Vals sizes(llvm::ArrayRef<int64_t> known, mlir::ValueRange dynamic);
  template <typename Op>
  Window windowOf(Op op) {
    return {sizes(op.getStaticOffsets(), op.getOffsets()),
            sizes(op.getStaticSizes(), op.getSizes()),
            llvm::to_vector(op.getStrides())};
  }
  mlir::Type typeOf(DType dtype) const {
    return storedType(dtype, e.builder.getContext());
  }

  /// A nest of parallel loops whose body gives each stored element.
  Tensor generate(DType dtype, llvm::ArrayRef<Val> sizes,
                  llvm::function_ref<Val(NestBuilder &)> body);
  Tensor fill(DType dtype, llvm::ArrayRef<Val> sizes, mlir::TypedAttr element);
  Tensor cast(const Tensor &input, DType dtype);
  Tensor reshape(const Tensor &input, llvm::ArrayRef<Val> sizes);
  Tensor transpose(const Tensor &input, llvm::ArrayRef<int64_t> axes);
  Tensor broadcast(const Tensor &input, llvm::ArrayRef<Val> sizes);

  Emitter &e;
  /// The original ops, to be erased from last to first when all are converted.
  llvm::SmallVector<mlir::Operation *> replaced;

private:
  llvm::DenseMap<mlir::Value, Tensor> tensors;
};

DType dtypeOfTensor(mlir::Value original);
/// The stored element of a tensor with no axes.
Val scalarOf(Converter &c, mlir::Value original);

/// The loops that read `sizes` broadcast to the loops before `end`.
LoopList broadcastLoops(llvm::ArrayRef<Val> sizes, int end);
/// Grows `shape` to what it and `sizes` broadcast to.
void broadcastInto(Vals &shape, llvm::ArrayRef<Val> sizes);
Vals broadcastShape(llvm::ArrayRef<Tensor> tensors);
/// Reads `tensor` broadcast to the loops before `end`, by default all of them.
Val readBroadcast(NestBuilder &nest, const Tensor &tensor,
                  std::optional<int> end = std::nullopt);
/// An `i64` from data as a position on an axis of `size` elements.
Val clampIndex(Val index, Val size);

// Maps.cpp: ops whose elements can be computed one by one.
Tensor convertElementwise(Converter &c, mlir::Operation *op, ScalarRule rule);
Tensor convert(Converter &c, mlir::DenseElementsAttr literal, DType dtype);
Tensor convert(Converter &c, IotaOp op);
Tensor convert(Converter &c, FromSizeOp op);
Tensor convert(Converter &c, BroadcastToOp op);
Tensor convert(Converter &c, ReshapeOp op);
Tensor convert(Converter &c, TransposeOp op);
Tensor convert(Converter &c, SliceOp op);
Tensor convert(Converter &c, UpdateOp op);
Tensor convert(Converter &c, GatherOp op);
Tensor convert(Converter &c, ConcatenateOp op);

// ControlFlow.cpp: these define their results themselves.
mlir::LogicalResult convert(Converter &c, LoopOp op);
mlir::LogicalResult convert(Converter &c, CondOp op);
/// Moves the ops of `block`, but not its terminator, to the insertion point and
/// converts them.
mlir::LogicalResult convertInline(Converter &c, mlir::Block &block);

// Kernels.cpp
mlir::LogicalResult convert(Converter &c, KernelOp op);

// Reductions.cpp
Tensor convert(Converter &c, SumOp op);
Tensor convert(Converter &c, ProdOp op);
Tensor convert(Converter &c, MaxOp op);
Tensor convert(Converter &c, MinOp op);
Tensor convert(Converter &c, ArgmaxOp op);
Tensor convert(Converter &c, ArgminOp op);
Tensor convert(Converter &c, MatmulOp op);

// Random.cpp
Tensor convert(Converter &c, RandomIntegerOp op);
Tensor convert(Converter &c, RandomLogGammaOp op);
Tensor convert(Converter &c, RandomPoissonOp op);
Tensor convert(Converter &c, RandomBinomialOp op);

// Windows.cpp
Tensor convert(Converter &c, WindowsOp op);
Tensor convert(Converter &c, OverlapAddOp op);

// Filters.cpp
Tensor convert(Converter &c, PackedFilterOp op);
Tensor convert(Converter &c, FilterGradientOp op);

// Writes.cpp
Tensor convert(Converter &c, ScatterOp op);
/// Writes one row of a flat buffer whose rows are shaped like `values`.
void writeRow(Converter &c, mlir::Value buffer, Val row, const Tensor &values);
Tensor updateByCopying(Converter &c, const Tensor &input, const Window &window,
                       const Tensor &values);
Tensor concatenateByCopying(Converter &c, llvm::ArrayRef<Tensor> parts,
                            int axis, llvm::ArrayRef<Val> sizes);

// Factorizations.cpp
using Tensors = llvm::SmallVector<Tensor>;
Tensors convert(Converter &c, CholeskyOp op);
Tensors convert(Converter &c, SolveOp op);
Tensors convert(Converter &c, DetOp op);
Tensors convert(Converter &c, QrOp op);
Tensors convert(Converter &c, SvdOp op);
Tensors convert(Converter &c, EighOp op);
Tensors convert(Converter &c, EigOp op);

// Scans.cpp and Sort.cpp
Tensor convert(Converter &c, CumsumOp op);
Tensor convert(Converter &c, CumprodOp op);
Tensor convert(Converter &c, ArgsortOp op);
Tensor convert(Converter &c, TopKOp op);

// Search.cpp
Tensor convert(Converter &c, SearchsortedOp op);
Tensor convert(Converter &c, NonzeroOp op);

} // namespace mlarr::conversion
