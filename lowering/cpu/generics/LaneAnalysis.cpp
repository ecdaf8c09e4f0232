#include "lowering/cpu/generics/LaneAnalysis.h"

#include "lowering/cpu/Tasks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlarr {
namespace {

using enum Variation::Kind;

constexpr Variation kUniform{Uniform, 0};

bool isPosition(Type type) { return type.isIndex() || type.isInteger(64); }
bool isAffine(Variation v) { return v.kind == Uniform || v.kind == Linear; }
bool growsByAtMostOne(Variation v) { return v.kind == Clamped || v.step == 1; }

/// Steps wrap around like the values do.
template <typename Combine>
Variation linear(std::optional<int64_t> a, std::optional<int64_t> b,
                 Combine combine) {
  if (!a || !b)
    return {Linear};
  return {Linear, static_cast<int64_t>(combine(*a, *b))};
}

Variation classifyBinary(Operation *op, Variation a, Variation b) {
  Value other = op->getOperand(1);
  if (a.kind == Uniform && op->hasTrait<OpTrait::IsCommutative>()) {
    std::swap(a, b);
    other = op->getOperand(0);
  }
  if (isa<arith::AddIOp>(op) && isAffine(a) && isAffine(b))
    return linear(a.step, b.step, std::plus<uint64_t>());
  if (isa<arith::SubIOp>(op) && isAffine(a) && isAffine(b))
    return linear(a.step, b.step, std::minus<uint64_t>());
  if (b.kind != Uniform)
    return {Varying};
  if (isa<arith::MulIOp>(op) && a.kind == Linear)
    return linear(a.step, getConstantIntValue(other),
                  std::multiplies<uint64_t>());
  if (isa<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp>(op) &&
      growsByAtMostOne(a))
    return {Clamped};
  return {Varying};
}

bool hasVectorForm(Operation *op) {
  return isa<linalg::IndexOp, memref::LoadOp>(op) ||
         op->hasTrait<OpTrait::Vectorizable>();
}

/// Whether a loop or branch can run once for each lane, between vector ops. The
/// last chunk repeats its code, so it must be short.
bool runsInLanes(Operation *op) {
  constexpr int kMostOps = 32;
  int count = 0;
  bool onNumbers = op->getNumRegions();
  op->walk([&](Operation *inner) {
    ++count;
    onNumbers &= !isa<linalg::IndexOp>(inner) &&
                 llvm::all_of(inner->getOperandTypes(),
                              [](Type t) { return t.isIntOrIndexOrFloat(); });
  });
  return onNumbers && count <= kMostOps;
}

bool dependsOnData(Value position, Block *body, int depth = 8) {
  Operation *op = position.getDefiningOp();
  if (position.getParentBlock() != body || depth == 0)
    return false;
  return !op || llvm::any_of(op->getOperands(), [&](Value operand) {
    return dependsOnData(operand, body, depth - 1);
  });
}

/// Whether `op` becomes a polynomial or a call of the math library.
bool isMathFunction(Operation *op) {
  return isa<arith::RemFOp>(op) ||
         op->getName().getDialectNamespace() == "mlarr" ||
         (isa<math::MathDialect>(op->getDialect()) &&
          !isa<math::AbsFOp, math::AbsIOp, math::CopySignOp, math::FloorOp,
               math::CeilOp, math::RoundEvenOp, math::TruncOp, math::SqrtOp,
               math::FmaOp>(op));
}

int64_t costOf(Operation *op, int64_t lanes) {
  if (op->getNumRegions())
    return 64;
  if (isIntegerDivision(op))
    return 4 * lanes;
  if (isMathFunction(op))
    return 20;
  return isa<arith::DivFOp, math::SqrtOp>(op) ? 4 : 1;
}

} // namespace

bool isIntegerDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
             arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op);
}

int64_t arithmeticCost(linalg::GenericOp op) {
  int64_t total = 0;
  for (Operation &inner : op.getBody()->without_terminator())
    total += costOf(&inner, 1);
  return total;
}

LaneAnalysis::LaneAnalysis(const LoopNest &nest) : nest(nest) {
  Block *body = nest.op.getBody();
  for (BlockArgument element : body->getArguments())
    // Results change under the loop, so reading them is never hoisted.
    if (nest.inner().strides[element.getArgNumber()] ||
        element.getArgNumber() >= nest.op.getNumDpsInputs())
      variations[element] = {Varying};
  for (Operation &op : body->without_terminator()) {
    Variation variation = classify(&op);
    if (variation.kind == Uniform)
      continue;
    varyingOps.push_back(&op);
    for (Value result : op.getResults())
      variations[result] = variation;
  }
  lanes = chooseLanes();
}

Variation LaneAnalysis::of(Value value) const {
  auto found = variations.find(value);
  return found == variations.end() ? kUniform : found->second;
}

Variation LaneAnalysis::classify(Operation *op) const {
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return index.getDim() == nest.inner().axis ? Variation{Linear, 1}
                                               : kUniform;
  if (op->getNumRegions())
    return {Varying};
  if (llvm::all_of(op->getOperands(), [&](Value v) { return isUniform(v); }))
    return kUniform;
  if (!llvm::all_of(op->getOperandTypes(), isPosition) ||
      !llvm::all_of(op->getResultTypes(), isPosition))
    return {Varying};
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return of(op->getOperand(0));
  if (op->getNumOperands() == 2)
    return classifyBinary(op, of(op->getOperand(0)), of(op->getOperand(1)));
  return {Varying};
}

Variation LaneAnalysis::ofAddress(memref::LoadOp load) const {
  Variation address = kUniform;
  const Vals &strides = nest.indexedBuffers.at(load.getMemRef()).strides;
  for (auto [index, stride] : llvm::zip_equal(load.getIndices(), strides)) {
    Variation term = of(index);
    if (term.kind == Uniform)
      continue;
    if (term.kind == Linear && isAffine(address))
      address = linear(
          address.step,
          linear(term.step, stride.constant(), std::multiplies<uint64_t>())
              .step,
          std::plus<uint64_t>());
    else if (term.kind == Clamped && address.kind == Uniform &&
             stride.constant() == 1)
      address = term;
    else
      return {Varying};
  }
  return address;
}

SmallVector<memref::LoadOp> LaneAnalysis::lookedUpRows() const {
  SmallVector<memref::LoadOp> loads;
  for (auto load : nest.op.getBody()->getOps<memref::LoadOp>())
    if (Variation address = ofAddress(load);
        address.kind == Linear && address.step == 1 &&
        llvm::any_of(load.getIndices().drop_back(), [&](Value position) {
          return dependsOnData(position, nest.op.getBody());
        }))
      loads.push_back(load);
  return loads;
}

bool LaneAnalysis::paysToVectorize() const {
  // Taking the lanes apart for a loop costs about so many ops.
  constexpr int64_t kOpsPerLoop = 64;
  int64_t loops = llvm::count_if(varyingOps, std::not_fn(hasVectorForm));
  return llvm::count_if(varyingOps, runsInLanes) == loops &&
         std::ssize(varyingOps) >= loops * kOpsPerLoop;
}

int64_t LaneAnalysis::countScatteredReads() const {
  int64_t count = 0;
  for (unsigned operand = 0; operand < nest.buffers.size(); ++operand)
    count += nest.isStrided(operand);
  for (Operation *op : varyingOps)
    if (auto load = dyn_cast<memref::LoadOp>(op)) {
      Variation address = ofAddress(load);
      count += !growsByAtMostOne(address) && address.step != -1;
    }
  return count;
}

int64_t LaneAnalysis::chooseLanes() const {
  std::optional<int64_t> extent = nest.inner().extent.constant();
  if (extent == 1 || !paysToVectorize())
    return 0;
  // A vector of the widest type fills a register, except that float32 always
  // does. Positions do not count, since most of them stay scalars.
  unsigned bits = 8;
  bool hasFloat32 = false;
  for (auto [value, variation] : variations) {
    Type type = value.getType();
    hasFloat32 |= type.isF32();
    if (variation.kind == Varying)
      bits = std::max(bits, type.isIndex() ? 64 : type.getIntOrFloatBitWidth());
  }
  int64_t count = nest.target.lanes(hasFloat32 ? 32 : bits);
  if (countScatteredReads())
    count = std::min<int64_t>(count, nest.target.lanes(32));
  if (extent)
    count = std::min<int64_t>(count, llvm::PowerOf2Ceil(*extent));
  return count;
}

int64_t LaneAnalysis::cost() const {
  int64_t width = std::max<int64_t>(lanes, 1);
  int64_t total = nest.buffers.size() + countScatteredReads() * width;
  for (Operation *op : varyingOps)
    total += costOf(op, width);
  return total;
}

bool LaneAnalysis::hasLongChains() const {
  return llvm::any_of(varyingOps, isMathFunction) ||
         llvm::any_of(varyingOps, runsInLanes);
}

int64_t LaneAnalysis::elementsPerTask() const {
  // A multiple of this many elements starts a new vector and a new cache line.
  constexpr int64_t kAlignment = 64;
  return llvm::alignTo(
      llvm::divideCeil(kTaskCost * std::max<int64_t>(lanes, 1), cost()),
      kAlignment);
}

} // namespace mlarr
