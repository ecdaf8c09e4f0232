// Polynomials are evaluated at 0, at two pairs of opposite points and at
// infinity, multiplied there, and interpolated.

#include "lowering/gemm/filters/Transforms.h"

#include "lowering/gemm/filters/GatheredProduct.h"

#include <cmath>

using namespace mlir;

namespace mlarr {
namespace {

/// Points near 1 and its inverse lose fewer digits than the usual 1 and 2.
constexpr double kPairs[] = {0.625, 1.5};
constexpr double kSquares[] = {kPairs[0] * kPairs[0], kPairs[1] * kPairs[1]};

/// The denominators of Lagrange's basis go with the results, which spares the
/// weights a multiplication.
constexpr double kScaleAtZero = 1 / (kSquares[0] * kSquares[1]);
constexpr double scaleAt(int pair) {
  return 1 / (2 * kSquares[pair] * (kSquares[pair] - kSquares[1 - pair]));
}

/// A sum of multiples of vectors.
struct Combination {
  GemmEmitter &e;
  Val total = {};

  Combination &add(Val term, double factor = 1) {
    if (factor == 1)
      total = total.value() ? total + term : term;
    else if (total.value())
      total = e.mulAdd(term, e.constant(term.type(), factor), total);
    else
      total = term * factor;
    return *this;
  }
};

Vals transformInput(GemmEmitter &e, ArrayRef<Val> d) {
  auto atEnd = [&](int first) {
    return Combination{e}
        .add(d[first + 4])
        .add(d[first + 2], -(kSquares[0] + kSquares[1]))
        .add(d[first], kSquares[0] * kSquares[1])
        .total;
  };
  Vals values = {atEnd(0)};
  for (int pair : {0, 1}) {
    Val even = Combination{e}.add(d[4]).add(d[2], -kSquares[1 - pair]).total;
    Val odd = Combination{e}.add(d[3]).add(d[1], -kSquares[1 - pair]).total;
    for (double point : {kPairs[pair], -kPairs[pair]})
      values.push_back(Combination{e}.add(even).add(odd, point).total);
  }
  values.push_back(atEnd(1));
  return values;
}

Vals evaluate(GemmEmitter &e, ArrayRef<Val> coefficients, bool isScaled) {
  Vals values = {
      Combination{e}.add(coefficients[0], isScaled ? kScaleAtZero : 1).total};
  for (int pair : {0, 1}) {
    double scale = isScaled ? scaleAt(pair) : 1;
    Combination even{e}, odd{e};
    for (auto [power, coefficient] : llvm::enumerate(coefficients))
      power % 2 ? odd.add(coefficient, std::pow(kPairs[pair], power - 1))
                : even.add(coefficient, std::pow(kPairs[pair], power) * scale);
    for (double point : {kPairs[pair], -kPairs[pair]})
      values.push_back(Combination(even).add(odd.total, point * scale).total);
  }
  values.push_back(coefficients.back());
  return values;
}

/// The adjoint of `evaluate`.
Vals combine(GemmEmitter &e, ArrayRef<Val> values, int64_t count,
             bool isScaled) {
  Vals sums, differences, results;
  for (int pair : {0, 1}) {
    sums.push_back(values[1 + 2 * pair] + values[2 + 2 * pair]);
    differences.push_back(values[1 + 2 * pair] - values[2 + 2 * pair]);
  }
  for (int64_t power = 0; power < count; ++power) {
    Combination result{e};
    if (power == count - 1)
      result.add(values.back());
    if (power == 0)
      result.add(values.front(), isScaled ? kScaleAtZero : 1);
    for (int pair : {0, 1})
      result.add((power % 2 ? differences : sums)[pair],
                 std::pow(kPairs[pair], power) *
                     (isScaled ? scaleAt(pair) : 1));
    results.push_back(result.total);
  }
  return results;
}

Vals transformLine(GemmEmitter &e, Transform transform, ArrayRef<Val> line) {
  if (transform == Transform::Input)
    return transformInput(e, line);
  if (sideAfter(transform) == kPatchSide)
    return evaluate(e, line, transform == Transform::Cotangent);
  return combine(e, line, sideAfter(transform), transform == Transform::Result);
}

/// Returns the sum of the corners, to which every cell of `from` contributes.
Val transformVector(GemmEmitter &e, Transform transform, const Grid &from,
                    const Grid &to) {
  int64_t before = sideBefore(transform), after = sideAfter(transform);
  SmallVector<Vals> rows(after);
  for (int64_t column = 0; column < before; ++column) {
    Vals line;
    for (int64_t row = 0; row < before; ++row)
      line.push_back(
          e.loadVector(from.buffer, {from.at(row, column)}, e.blocking.lanes));
    for (auto [row, value] : llvm::zip(rows, transformLine(e, transform, line)))
      row.push_back(value);
  }
  Combination corners{e};
  for (int64_t row = 0; row < after; ++row) {
    Vals line = transformLine(e, transform, rows[row]);
    for (auto [column, value] : llvm::enumerate(line))
      e.store(value, to.buffer, {to.at(row, column)});
    if (after < before && (row == 0 || row == after - 1))
      corners.add(line.front()).add(line.back());
  }
  return corners.total;
}

} // namespace

int64_t sideBefore(Transform transform) {
  return transform == Transform::Weight      ? 3
         : transform == Transform::Cotangent ? kTileSide
                                             : kPatchSide;
}

int64_t sideAfter(Transform transform) {
  return transform == Transform::Gradient ? 3
         : transform == Transform::Result ? kTileSide
                                          : kPatchSide;
}

void emitTransform(GemmEmitter &e, Transform transform, Grid from, Grid to,
                   Val groups) {
  constexpr const char *kNames[] = {"input", "weight", "result", "cotangent",
                                    "gradient"};
  int64_t lanes = e.blocking.lanes;
  SmallVector<Val *> arguments = from.arguments();
  arguments.append(to.arguments());
  arguments.push_back(&groups);
  e.outline(Twine("winograd_") + kNames[int(transform)], arguments, [&] {
    e.loop(0, groups, 1, [&](Val group) {
      e.loop(0, kPanelWidth, lanes, [&](Val lane) {
        Grid source = from, target = to;
        source.offset = from.offset + group * from.groupStride + lane;
        target.offset = to.offset + group * to.groupStride + lane;
        Val corners = transformVector(e, transform, source, target);
        if (corners.value())
          e.store(Combination{e}
                      .add(e.loadVector(from.buffer, {0}, lanes))
                      .add(corners, 0)
                      .total,
                  from.buffer, {0});
      });
    });
  });
}

void emitCopyCells(GemmEmitter &e, Grid from, Grid to, Val rows, Val columns,
                   Val count) {
  int64_t lanes = e.blocking.lanes;
  SmallVector<Val *> arguments = from.arguments();
  arguments.append(to.arguments());
  arguments.append({&rows, &columns, &count});
  e.outline("copy_cells", arguments, [&] {
    Val whole = roundDown(count, lanes);
    e.loop(0, rows, 1, [&](Val row) {
      e.loop(0, columns, 1, [&](Val column) {
        Val source = from.at(row, column), target = to.at(row, column);
        e.loop(0, whole, lanes, [&](Val i) {
          e.store(e.loadVector(from.buffer, {source + i}, lanes), to.buffer,
                  {target + i});
        });
        e.loop(whole, count, 1, [&](Val i) {
          e.store(e.load(from.buffer, {source + i}), to.buffer, {target + i});
        });
      });
    });
  });
}

} // namespace mlarr
