#include "lowering/linalg/conversion/Lapack.h"

#include "lowering/cpu/Tasks.h"
#include "lowering/gpu/threads/Device.h"

#include <cmath>

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// OpenBLAS keeps buffers for this many callers at once.
constexpr int64_t kMostTasks = 64;
/// What a call costs on the smallest matrix, in vector operations.
constexpr int64_t kCallCost = 256;

} // namespace

Val Span::load(Val position) const {
  return offset.emitter().load(buffer, {offset + position});
}

void Span::store(Val value, Val position) const {
  offset.emitter().store(value, buffer, {offset + position});
}

Val Span::isFinite() const {
  Emitter &e = offset.emitter();
  return e.loop(0, length, 1, e.constant(e.builder.getI1Type(), 1),
                [&](Val position, Vals soFar) {
                  return Vals{soFar[0] & (abs(load(position)) < HUGE_VAL)};
                })[0];
}

Lapack::Lapack(Converter &c, const Tensor &input)
    : c(c), e(c.e), dtype(input.dtype), rows(input.sizes.end()[-2]),
      columns(input.sizes.back()), batch(ArrayRef(input.sizes).drop_back(2)),
      count(productOf(e, batch)), visitsHost(device::isForGpu(e.builder)) {}

Value Lapack::local(Value allocation) {
  return visitsHost ? device::onHost(allocation) : allocation;
}

Tensor Lapack::publish(Value buffer, DType type, ArrayRef<Val> sizes) {
  return asTensor(c, visitsHost ? device::transferred(e, buffer) : buffer, type,
                  sizes);
}

Stack Lapack::stackOf(Value buffer, Vals sizes) {
  return {buffer, sizes,
          productOf(e, ArrayRef(sizes).drop_front(batch.size()))};
}

Stack Lapack::make(ArrayRef<Val> tail) {
  Vals sizes = batch;
  llvm::append_range(sizes, tail);
  return stackOf(local(newBuffer(c, dtype, sizes)), sizes);
}

Stack Lapack::copy(const Tensor &tensor) {
  return stackOf(visitsHost ? device::transferred(e, flatBuffer(c, tensor))
                            : copyOf(c, tensor),
                 tensor.sizes);
}

Tensor Lapack::tensorOf(const Stack &stack) {
  return publish(stack.buffer, dtype, stack.sizes);
}

Tensor Lapack::transposed(const Tensor &matrices) {
  auto axes = llvm::to_vector(llvm::seq<int64_t>(matrices.rank()));
  std::swap(axes.end()[-1], axes.end()[-2]);
  return c.transpose(matrices, axes);
}

Span Lapack::reals(Val length) {
  return {local(e.alloc(c.typeOf(dtype), length)), e.index(0), length};
}

Span Lapack::integers(Val length) {
  return {local(e.alloc(e.builder.getI64Type(), length)), e.index(0), length};
}

Val Lapack::call(StringRef routine, ArrayRef<Argument> arguments) {
  SmallVector<Value> inputs, offsets;
  for (const Argument &argument : arguments) {
    if (auto *span = std::get_if<Span>(&argument)) {
      inputs.push_back(span->buffer);
      offsets.push_back(span->offset);
    } else if (auto *letter = std::get_if<char>(&argument)) {
      inputs.push_back(e.constant(e.builder.getI8Type(), *letter));
    } else {
      inputs.push_back(std::get<Val>(argument));
    }
  }
  std::string name = (dtype == DType::Float32 ? "s" : "d") + routine.str();
  return e(e.create<LapackCallOp>(e.builder.getI64Type(), name, inputs,
                                  offsets)) != 0;
}

Val Lapack::workspaceLength(function_ref<Val(Val, Workspace)> run) {
  Span answer = reals(e.index(1));
  Val first = e.index(0);
  answer.store(e.constant(c.typeOf(dtype), 1), first);
  run(first, {answer, e.index(-1)});
  // A float may have rounded the length down.
  Val length = answer.load(first).to(e.builder.getI64Type());
  return max(length + (length >> 22), 1).to(first.type());
}

void Lapack::forEach(function_ref<void(Val)> body) {
  Val cost = min(rows * columns, kTaskCost) * 8 + kCallCost;
  Val fewest = ceilDiv(kTaskCost, cost);
  Val perTask = max(fewest, ceilDiv(count, kMostTasks));
  e.parallel(ceilDiv(count, perTask), kTaskCost, [&](Val task) {
    Val first = task * perTask;
    e.loop(first, min(first + perTask, count), 1, body);
  });
}

Tensor Lapack::tryEach(ArrayRef<Stack> results, function_ref<Val(Val)> body) {
  Value failures = local(newBuffer(c, DType::Bool, count));
  forEach([&](Val matrix) {
    Val failed = body(matrix);
    e.store(failed.to(c.typeOf(DType::Bool)), failures, {matrix});
    e.when(failed, [&] {
      Val nan = e.constant(c.typeOf(dtype), NAN);
      for (const Stack &result : results)
        e.loop(0, result.stride, 1,
               [&](Val position) { result[matrix].store(nan, position); });
    });
  });
  Val first = e.loop(0, count, 1, e.index(-1), [&](Val matrix, Vals found) {
    Val failed = e.load(failures, {matrix}) != 0;
    return Vals{select(failed & (found[0] < 0), matrix, found[0])};
  })[0];
  Value failure = local(newBuffer(c, DType::Int64, {}));
  e.store(first.to(e.builder.getI64Type()), failure, {0});
  return publish(failure, DType::Int64, {});
}

} // namespace mlarr::conversion
