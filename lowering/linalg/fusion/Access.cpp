#include "lowering/linalg/fusion/Access.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlarr::fusion {
namespace {

/// A product of sizes.
class Monomial {
public:
  explicit Monomial(ArrayRef<OpFoldResult> sizes) {
    for (OpFoldResult size : sizes)
      multiply(size, kMaxDepth);
    llvm::sort(symbols);
  }

  bool operator==(const Monomial &) const = default;
  bool isNonzero() const { return coefficient && symbols.empty(); }

private:
  static constexpr int kMaxDepth = 6;

  void multiply(OpFoldResult size, int depth) {
    if (std::optional<int64_t> known = getConstantIntValue(size)) {
      coefficient *= *known;
      return;
    }
    auto product = size.get<Value>().getDefiningOp<arith::MulIOp>();
    if (!product || !depth)
      return symbols.push_back(size.getOpaqueValue());
    multiply(product.getLhs(), depth - 1);
    multiply(product.getRhs(), depth - 1);
  }

  uint64_t coefficient = 1;
  SmallVector<void *> symbols;
};

/// Whether two shapes with equally many elements also agree on both sides of a
/// cut. One side tells about the other only if it cannot be empty.
bool canCut(ArrayRef<OpFoldResult> a, size_t cutA, ArrayRef<OpFoldResult> b,
            size_t cutB) {
  Monomial front(a.take_front(cutA)), back(a.drop_front(cutA));
  bool frontsAgree = front == Monomial(b.take_front(cutB));
  bool backsAgree = back == Monomial(b.drop_front(cutB));
  return (frontsAgree && (backsAgree || front.isNonzero())) ||
         (backsAgree && back.isNonzero());
}

/// Appends the smallest groups that the sizes prove to be right.
void appendGroups(ArrayRef<int> axes, ArrayRef<Counter> counters,
                  ArrayRef<OpFoldResult> tensorSizes, Access &result) {
  auto append = [&](size_t axisCount, size_t counterCount) {
    result.push_back({llvm::to_vector<2>(axes.take_front(axisCount)),
                      llvm::to_vector<2>(counters.take_front(counterCount))});
  };
  Sizes sizes, extents;
  for (int axis : axes)
    sizes.push_back(tensorSizes[axis]);
  for (const Counter &counter : counters)
    extents.push_back(counter.extent);
  for (size_t i = 1; i < axes.size(); ++i)
    for (size_t j = 1; j < counters.size(); ++j)
      if (canCut(sizes, i, extents, j)) {
        append(i, j);
        return appendGroups(axes.drop_front(i), counters.drop_front(j),
                            tensorSizes, result);
      }
  append(axes.size(), counters.size());
}

} // namespace

bool isUnit(OpFoldResult size) { return size && isConstantIntValue(size, 1); }

Access identityAccess(ArrayRef<OpFoldResult> extents, bool keepUnitAxes) {
  Access access;
  for (int axis : llvm::seq<int>(extents.size()))
    if (keepUnitAxes || !isUnit(extents[axis]))
      access.push_back({{axis}, {{nullptr, axis, extents[axis]}}});
  return access;
}

std::optional<Access> accessThrough(const Access &access, AffineMap map) {
  // The group of each loop of the generic, and the loop's place in that group.
  SmallVector<std::pair<const AxisGroup *, size_t>> places(map.getNumDims());
  for (const AxisGroup &group : access)
    for (auto [place, axis] : llvm::enumerate(group.axes))
      places[axis] = {&group, place};

  Access result;
  const AxisGroup *open = nullptr;
  for (auto [axis, expr] : llvm::enumerate(map.getResults())) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    if (!loop || !places[loop.getPosition()].first)
      continue;
    auto [group, place] = places[loop.getPosition()];
    if (open ? group != open || place != result.back().axes.size() : place != 0)
      return std::nullopt;
    if (!open)
      result.push_back({{}, group->counters});
    result.back().axes.push_back(axis);
    open = place + 1 < group->axes.size() ? group : nullptr;
  }
  return open ? std::nullopt : std::optional(result);
}

Access accessThroughReshape(const Access &access,
                            ArrayRef<OpFoldResult> sizes) {
  SmallVector<int> axes;
  for (int axis : llvm::seq<int>(sizes.size()))
    if (!isUnit(sizes[axis]))
      axes.push_back(axis);
  SmallVector<Counter> counters;
  for (const AxisGroup &group : access)
    llvm::copy_if(group.counters, std::back_inserter(counters),
                  [](const Counter &c) { return !isUnit(c.extent); });
  Access result;
  if (!axes.empty() && !counters.empty())
    appendGroups(axes, counters, sizes, result);
  return result;
}

} // namespace mlarr::fusion
