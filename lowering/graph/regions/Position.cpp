#include "lowering/graph/regions/Position.h"

using namespace mlir;

namespace mlarr::regions {
namespace {

Bounds scaled(Bounds bounds, int64_t factor) {
  int64_t a = bounds.low * factor, b = bounds.high * factor;
  return {std::min(a, b), std::max(a, b)};
}

Bounds added(Bounds a, Bounds b) { return {a.low + b.low, a.high + b.high}; }

/// The terms that no counter changes, if the others reach their bounds.
Position offsetOf(const Position &position) {
  Position offset;
  for (const Term &term : position.terms)
    if (term.field.counters.empty())
      offset = offset + Position(term);
    else if (!term.isCounter())
      return 0;
  return offset;
}

} // namespace

Position::Position(Term term)
    : constant(0), terms{term}, bounds(scaled(term.bounds, term.scale)) {}

Position Position::within(Bounds known) const {
  Position result = *this;
  result.bounds = {std::max(bounds.low, known.low),
                   std::min(bounds.high, known.high)};
  return result.bounds.low == result.bounds.high ? result.bounds.low : result;
}

Position operator+(const Position &a, const Position &b) {
  Position sum = a.constant + b.constant;
  sum.terms = a.terms;
  for (const Term &term : b.terms) {
    Term *like = llvm::find_if(
        sum.terms, [&](const Term &t) { return t.field == term.field; });
    if (like == sum.terms.end())
      sum.terms.push_back(term);
    else if ((like->scale += term.scale) == 0)
      sum.terms.erase(like);
  }
  llvm::stable_sort(sum.terms, [](const Term &x, const Term &y) {
    return std::abs(x.scale) > std::abs(y.scale);
  });
  for (const Term &term : sum.terms)
    sum.bounds = added(sum.bounds, scaled(term.bounds, term.scale));
  return sum.within(added(a.bounds, b.bounds));
}

Position operator*(const Position &a, int64_t factor) {
  if (factor == 0)
    return 0;
  Position product = a;
  product.constant *= factor;
  product.bounds = scaled(a.bounds, factor);
  for (Term &term : product.terms)
    term.scale *= factor;
  return product;
}

Position countedPosition(int id, int64_t extent) {
  if (extent == 1)
    return 0;
  return Position(Term{{Value(), {{id, extent}}}, {0, extent - 1}});
}

Positions everywhere(ArrayRef<int64_t> shape) {
  Positions at;
  int id = 0;
  for (int64_t size : shape)
    at.push_back(countedPosition(size == 1 ? id : id++, size));
  return at;
}

Positions beforeBroadcast(PositionsRef at, ArrayRef<int64_t> shape) {
  Positions result(at.take_back(shape.size()));
  for (auto [position, size] : llvm::zip_equal(result, shape))
    position = size == 1 ? 0 : position.within({0, size - 1});
  return result;
}

Position rowMajorOffset(PositionsRef at, ArrayRef<int64_t> shape) {
  Position offset;
  for (auto [position, size] : llvm::zip_equal(at, shape))
    offset = offset * size + position;
  return offset;
}

void addCounters(Counters &known, ArrayRef<Counter> more) {
  for (Counter counter : more)
    if (!llvm::is_contained(known, counter))
      known.push_back(counter);
}

int64_t axisOf(Counter counter, ArrayRef<Counter> counters) {
  return llvm::find(counters, counter) - counters.begin();
}

Counters without(Counters counters, ArrayRef<Counter> others) {
  llvm::erase_if(counters,
                 [&](Counter c) { return llvm::is_contained(others, c); });
  return counters;
}

Positions replaced(PositionsRef at, size_t axis, Position position) {
  Positions result(at);
  result[axis] = position;
  return result;
}

Counters countersOf(PositionsRef at) {
  Counters counters;
  for (const Position &position : at)
    for (const Term &term : position.terms)
      addCounters(counters, term.field.counters);
  return counters;
}

SmallVector<int64_t> extentsOf(ArrayRef<Counter> counters) {
  return llvm::to_vector(
      llvm::map_range(counters, [](Counter c) { return c.extent; }));
}

double countOf(ArrayRef<int64_t> shape) {
  double count = 1;
  for (int64_t size : shape)
    count *= size;
  return count;
}

double countOf(PositionsRef at) { return countOf(extentsOf(countersOf(at))); }

Positions renumbered(PositionsRef at) {
  Counters order = countersOf(at);
  Positions result(at);
  for (Position &position : result)
    for (Term &term : position.terms)
      for (Counter &counter : term.field.counters)
        counter.id = llvm::find(order, counter) - order.begin();
  return result;
}

Box boxAround(ArrayRef<PositionsRef> selections) {
  Box box;
  for (size_t axis = 0; axis < selections.front().size(); ++axis) {
    Position offset = offsetOf(selections.front()[axis]);
    for (PositionsRef at : selections)
      if (offsetOf(at[axis]) != offset)
        offset = 0;
    Bounds hull{INT64_MAX, INT64_MIN};
    for (PositionsRef at : selections) {
      auto [low, high] = (at[axis] - offset).bounds;
      hull = {std::min(hull.low, low), std::max(hull.high, high)};
    }
    box.origin.push_back(offset + hull.low);
    box.shape.push_back(hull.high - hull.low + 1);
  }
  return box;
}

size_t HashPositions::operator()(const Positions &at) const {
  llvm::hash_code hash(0);
  for (const Position &position : at) {
    hash = llvm::hash_combine(hash, position.constant);
    for (const Term &term : position.terms)
      hash = llvm::hash_combine(hash, term.field.tensor, term.scale);
  }
  return hash;
}

} // namespace mlarr::regions
