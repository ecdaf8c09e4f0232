#include "runtime/dispatch/Collapse.h"

#include <algorithm>
#include <utility>

namespace mlarr {
namespace {

using Operands = std::vector<CollapsedOperand>;

int64_t countOf(const Shape &shape, size_t begin, size_t end) {
  int64_t count = 1;
  for (size_t axis = begin; axis < end; ++axis)
    count *= shape[axis];
  return count;
}

Shape partOf(const Shape &shape, size_t begin, size_t end) {
  return Shape(shape.begin() + begin, shape.begin() + end);
}

Dims toDims(const Shape &shape) { return Dims(shape.begin(), shape.end()); }

void prepend(CollapsedOperand &operand, int64_t size) {
  Shape shape{size};
  for (int64_t each : operand.shape)
    shape.push_back(each);
  operand = {shape, operand.unitAxes << 1};
}

/// The size that `shape` has on `axis` of a broadcast of rank `rank`.
int64_t alignedSize(const Shape &shape, size_t axis, size_t rank) {
  return axis + shape.size() < rank ? 1 : shape[axis + shape.size() - rank];
}

/// Merges the axes on which the same operands broadcast. Returns the shape of
/// the broadcast, which has at least one axis.
Shape collapseBroadcast(std::span<CollapsedOperand> operands,
                        const Shape &full) {
  Operands merged(operands.size());
  Shape result;
  for (size_t axis = 0; axis < full.size(); ++axis) {
    if (full[axis] == 1)
      continue;
    auto isUnit = [&](size_t i) {
      return alignedSize(operands[i].shape, axis, full.size()) == 1;
    };
    bool joins = !result.empty();
    for (size_t i = 0; joins && i < operands.size(); ++i)
      joins = isUnit(i) == bool(merged[i].unitAxes >> (result.size() - 1) & 1);
    if (!joins) {
      for (size_t i = 0; i < operands.size(); ++i) {
        merged[i].unitAxes |= uint32_t(isUnit(i)) << result.size();
        merged[i].shape.push_back(1);
      }
      result.push_back(1);
    }
    result.back() *= full[axis];
    for (size_t i = 0; i < operands.size(); ++i)
      merged[i].shape.back() *= isUnit(i) ? 1 : full[axis];
  }
  if (result.empty()) {
    result = {1};
    for (size_t i = 0; i < operands.size(); ++i)
      merged[i] = {result, operands[i].shape.empty() && !full.empty()};
  }
  std::ranges::move(merged, operands.begin());
  return result;
}

/// Each method rewrites the operands and attributes for one family of rules.
class Collapser {
public:
  Collapser(OpCall &call, const TensorType &resultType)
      : call(call), result(toShape(resultType.shape)) {
    for (const TensorType &operand : call.operands)
      operands.push_back({toShape(operand.shape)});
  }

  void elementwise() { collapseBroadcast(operands, result); }

  void broadcastTo() {
    call.get<Dims>("shape") = toDims(collapseBroadcast(operands, result));
  }

  void reduce() {
    const Shape &shape = input();
    Ints &axes = call.get<Ints>("axes");
    // Runs of kept and of reduced axes alternate, starting with a kept run.
    Shape runs{1};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      bool reduced = std::ranges::binary_search(axes, int64_t(axis));
      if (reduced != (runs.size() % 2 == 0))
        runs.push_back(1);
      runs.back() *= shape[axis];
    }
    if (runs.size() > 2 && runs.size() % 2 == 1 && runs.back() == 1)
      runs.pop_back();
    bool all = !axes.empty() && axes.size() == shape.size();
    input() = all ? Shape{runs[1]} : runs;
    axes.clear();
    for (size_t axis = all ? 0 : 1; axis < input().size(); axis += 2)
      axes.push_back(axis);
    call.get<bool>("keepdims") = false;
  }

  void alongAxis() { input() = aroundAxis(input()); }

  void pick() {
    alongAxis();
    operands[1].shape = {input()[0]};
    if (input().size() == 3)
      operands[1].shape.push_back(input()[2]);
  }

  void iota() { call.get<Dims>("shape") = toDims(aroundAxis(result)); }

  void random() {
    std::span parameters = std::span(operands).subspan(1);
    call.get<Dims>("shape") = toDims(collapseBroadcast(parameters, result));
  }

  void concatenate() {
    int64_t axis = std::exchange(call.get<int64_t>("axis"), 1);
    for (CollapsedOperand &operand : operands)
      operand.shape = {countOf(operand.shape, 0, axis),
                       countOf(operand.shape, axis, operand.shape.size())};
  }

  void transpose() {
    Ints &axes = call.get<Ints>("axes");
    // Axes that stay neighbours form a group, named by its first axis.
    Ints groups;
    for (size_t i = 0; i < axes.size(); ++i)
      if (i == 0 || axes[i] != axes[i - 1] + 1)
        groups.push_back(axes[i]);
    Ints starts = groups;
    std::ranges::sort(starts);
    Shape shape;
    for (size_t i = 0; i < starts.size(); ++i)
      shape.push_back(
          countOf(input(), starts[i],
                  i + 1 < starts.size() ? starts[i + 1] : input().size()));
    for (int64_t &group : groups)
      group = std::ranges::find(starts, group) - starts.begin();
    input() = shape;
    axes = groups;
  }

  /// An axis that the window covers whole joins the one before it.
  void window() {
    Dims offsets = std::exchange(call.get<Dims>("offsets"), {});
    Shape sizes = toShape(call.get<Dims>("sizes"));
    Ints strides = std::exchange(call.get<Ints>("strides"), {});
    Dims &newOffsets = call.get<Dims>("offsets");
    Ints &newStrides = call.get<Ints>("strides");
    const Shape &values = operands.size() > 1 ? operands[1].shape : sizes;
    bool isFill = operands.size() > 1 && elementCount(values) == 1;

    Shape newInput, newSizes;
    CollapsedOperand newValues;
    bool wasUnit = false;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      int64_t given = alignedSize(values, axis, sizes.size());
      int64_t stride = sizes[axis] > 1 ? strides[axis] : 1;
      bool unit = isFill || given != sizes[axis];
      bool joins = axis > 0 && newStrides.back() == 1 && stride == 1 &&
                   sizes[axis] == input()[axis] && sizes[axis] != 0 &&
                   unit == wasUnit;
      if (!joins) {
        newValues.unitAxes |= uint32_t(unit) << newSizes.size();
        for (Shape *shape : {&newInput, &newSizes, &newValues.shape})
          shape->push_back(1);
        newOffsets.push_back(0);
        newStrides.push_back(stride);
      }
      newOffsets.back() = newOffsets.back() * input()[axis] + offsets[axis];
      newInput.back() *= input()[axis];
      newSizes.back() *= sizes[axis];
      newValues.shape.back() *= given;
      wasUnit = unit;
    }
    input() = newInput;
    call.get<Dims>("sizes") = toDims(newSizes);
    if (operands.size() > 1)
      operands[1] = newValues;
  }

  void gather() { collapseIndexed(1); }

  void scatter() {
    size_t first = call.get<int64_t>("axis");
    int64_t count = elementCount(operands[1].shape);
    int64_t region =
        countOf(input(), 0, first) * elementCount(indexShape(2)) *
        countOf(input(), first + operands.size() - 2, input().size());
    if (count != 1 && count != region)
      return keepAxes();
    Shape gathered = collapseIndexed(2);
    operands[1].shape = count == 1 ? Shape() : gathered;
  }

  void matmul() {
    Shape lhs = operands[0].shape, rhs = operands[1].shape;
    size_t left = lhs.size() - 2, right = rhs.size() - 2;
    if (right == 0) {
      input() = {countOf(lhs, 0, left + 1), lhs.back()};
      return;
    }
    operands = {{partOf(lhs, 0, left)}, {partOf(rhs, 0, right)}};
    collapseBroadcast(operands, partOf(result, 0, result.size() - 2));
    for (size_t axis : {0, 1}) {
      operands[0].shape.push_back(lhs[left + axis]);
      operands[1].shape.push_back(rhs[right + axis]);
    }
  }

  void fullyConnected() {
    input() = {countOf(input(), 0, input().size() - 1), input().back()};
  }

  /// All operands start with the batch axes of the first.
  void matrices() {
    size_t batch = input().size() - 2;
    for (CollapsedOperand &operand : operands) {
      int64_t count = countOf(operand.shape, 0, batch);
      operand.shape = partOf(operand.shape, batch, operand.shape.size());
      prepend(operand, count);
    }
  }

  /// Right for any op: it may broadcast whatever has size 1.
  void keepAxes() {
    for (CollapsedOperand &operand : operands)
      for (size_t axis = 0; axis < operand.shape.size(); ++axis)
        operand.unitAxes |= uint32_t(operand.shape[axis] == 1) << axis;
  }

  Operands operands;

private:
  Shape &input() { return operands[0].shape; }

  /// (before, axis) or (before, axis, after), and the attribute to match.
  Shape aroundAxis(const Shape &shape) {
    size_t axis = std::exchange(call.get<int64_t>("axis"), 1);
    Shape around{countOf(shape, 0, axis), shape[axis]};
    if (int64_t after = countOf(shape, axis + 1, shape.size()); after != 1)
      around.push_back(after);
    return around;
  }

  Shape indexShape(size_t firstIndex) const {
    size_t rank = 0;
    for (const CollapsedOperand &index :
         std::span(operands).subspan(firstIndex))
      rank = std::max(rank, index.shape.size());
    Shape shape(rank, 1);
    for (const CollapsedOperand &index :
         std::span(operands).subspan(firstIndex))
      for (size_t axis = 0; axis < rank; ++axis)
        if (int64_t size = alignedSize(index.shape, axis, rank); size != 1)
          shape[axis] = size;
    return shape;
  }

  /// Returns the shape that the collapsed gather gives.
  Shape collapseIndexed(size_t firstIndex) {
    int64_t &axis = call.get<int64_t>("axis");
    size_t end = axis + operands.size() - firstIndex;
    int64_t before = countOf(input(), 0, axis);
    int64_t after = countOf(input(), end, input().size());
    CollapsedOperand gathered{collapseBroadcast(
        std::span(operands).subspan(firstIndex), indexShape(firstIndex))};
    input() = partOf(input(), axis, end);
    for (CollapsedOperand *each : {&operands[0], &gathered}) {
      if (before != 1)
        prepend(*each, before);
      if (after != 1)
        each->shape.push_back(after);
    }
    axis = before != 1;
    return gathered.shape;
  }

  OpCall &call;
  Shape result;
};

using Method = void (Collapser::*)();

Method methodFor(const OpInfo &op) {
  static constexpr std::pair<std::string_view, Method> byRule[] = {
      {"reduce", &Collapser::reduce},
      {"reduceNonEmpty", &Collapser::reduce},
      {"alongAxis", &Collapser::alongAxis},
      {"argReduce", &Collapser::alongAxis},
      {"argsort", &Collapser::alongAxis},
      {"broadcastTo", &Collapser::broadcastTo},
      {"concatenate", &Collapser::concatenate},
      {"fullyConnected", &Collapser::fullyConnected},
      {"gather", &Collapser::gather},
      {"iota", &Collapser::iota},
      {"matmul", &Collapser::matmul},
      {"pick", &Collapser::pick},
      {"randomBits", &Collapser::random},
      {"randomFloats", &Collapser::random},
      {"randomNumbers", &Collapser::random},
      {"scatter", &Collapser::scatter},
      {"slice", &Collapser::window},
      {"transpose", &Collapser::transpose},
      {"update", &Collapser::window},
  };
  if (op.broadcasts)
    return &Collapser::elementwise;
  for (auto [rule, method] : byRule)
    if (rule == op.ruleName)
      return method;
  for (std::string_view rule :
       {"cholesky", "det", "eig", "eigh", "pinv", "qr", "solve", "svd"})
    if (rule == op.ruleName)
      return &Collapser::matrices;
  return &Collapser::keepAxes;
}

} // namespace

Shape toShape(const Dims &sizes) {
  Shape shape;
  for (const Dim &size : sizes)
    shape.push_back(size.constantTerm());
  return shape;
}

CollapsedCall collapse(OpCall &call, const TensorType &result) {
  Collapser collapser(call, result);
  (collapser.*methodFor(*call.op))();
  return {std::move(collapser.operands), std::move(call.attributes)};
}

} // namespace mlarr
