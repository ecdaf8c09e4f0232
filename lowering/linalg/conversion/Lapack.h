// Calls LAPACK on each matrix of a batch.
#pragma once

#include "lowering/linalg/conversion/Loops.h"

namespace mlarr::conversion {

/// Consecutive elements of a flat buffer.
struct Span {
  mlir::Value buffer;
  Val offset, length;

  Val load(Val position) const;
  void store(Val value, Val position) const;
  /// Whether no element is NaN or infinite.
  Val isFinite() const;
};

/// A buffer with one vector or matrix for each matrix of the batch. LAPACK is
/// column-major, so it sees the transpose of each matrix.
struct Stack {
  mlir::Value buffer;
  Vals sizes;
  Val stride;

  Span operator[](Val matrix) const {
    return {buffer, matrix * stride, stride};
  }
  /// LAPACK's "leading dimension".
  Val lead() const { return max(sizes.back(), 1); }
};

/// What routines take as WORK and LWORK.
struct Workspace {
  Span memory;
  Val length;
};

class Lapack {
public:
  using Argument = std::variant<char, Val, Span>;

  /// `input` gives the dtype and the batch.
  Lapack(Converter &c, const Tensor &input);

  Stack make(llvm::ArrayRef<Val> tail);
  /// A copy to overwrite.
  Stack copy(const Tensor &tensor);
  Tensor tensorOf(const Stack &stack);
  Tensor transposed(const Tensor &matrices);

  /// Memory for one matrix. Integers are `i64`.
  Span reals(Val length);
  Span integers(Val length);

  /// Calls the routine for the dtype, such as "dgetrf" for "getrf". Returns
  /// whether it reported a failure.
  Val call(llvm::StringRef routine, llvm::ArrayRef<Argument> arguments);
  /// The length of workspace that the one routine in `run` asks for.
  Val workspaceLength(llvm::function_ref<Val(Val matrix, Workspace)> run);
  Workspace workspace(Val length) { return {reals(length), length}; }

  /// Runs `body` on each matrix, in parallel.
  void forEach(llvm::function_ref<void(Val matrix)> body);
  /// Like `forEach`, but `body` returns whether it failed, and `results` are
  /// then NaN. Returns the number of the first failure, or -1.
  Tensor tryEach(llvm::ArrayRef<Stack> results,
                 llvm::function_ref<Val(Val matrix)> body);

  Converter &c;
  Emitter &e;
  const DType dtype;
  const Val rows, columns;

private:
  Stack stackOf(mlir::Value buffer, Vals sizes);
  /// Puts a new buffer where LAPACK can reach it.
  mlir::Value local(mlir::Value allocation);
  /// Such a buffer as a tensor, where the other ops can reach it.
  Tensor publish(mlir::Value buffer, DType type, llvm::ArrayRef<Val> sizes);

  const Vals batch;
  const Val count;
  /// Whether tensors are in the memory of a GPU.
  const bool visitsHost;
};

} // namespace mlarr::conversion
