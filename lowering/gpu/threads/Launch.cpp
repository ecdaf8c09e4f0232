#include "lowering/gpu/threads/Launch.h"

#include "lowering/cpu/Buffers.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr::device {
namespace {

/// Enough to fill any GPU hundreds of times over.
constexpr int64_t kMostBlocks = 1 << 20;
constexpr int64_t kSharedAddressSpace = 3;

} // namespace

Value ThreadBlock::shared(Type element, int64_t count) const {
  auto type = MemRefType::get({count}, element, MemRefLayoutAttrInterface(),
                              e.builder.getI64IntegerAttr(kSharedAddressSpace));
  return cast<gpu::LaunchOp>(launch).addWorkgroupAttribution(type, e.loc);
}

void ThreadBlock::barrier() const { e.create<gpu::BarrierOp>(); }

Val ThreadBlock::shuffleXor(Val value, Val mask) const {
  Type type = value.type(), i32 = e.builder.getI32Type();
  if (type.isF32() || type == i32)
    return e(e.create<gpu::ShuffleOp>(value, mask.to(i32),
                                      e.constant(i32, kWarpThreads),
                                      gpu::ShuffleMode::XOR)
                 .getShuffleResult());
  if (!type.isIndex() && type.getIntOrFloatBitWidth() < 32)
    return shuffleXor(value.to(value.isFloat() ? e.builder.getF32Type() : i32),
                      mask)
        .to(type);
  Type i64 = e.builder.getI64Type();
  Val bits = value.isFloat() ? value.bitcast(i64) : value.to(i64);
  Val low = shuffleXor(bits.to(i32), mask).toUnsigned(i64);
  Val high = shuffleXor((bits >> 32).to(i32), mask).toUnsigned(i64);
  bits = (high << 32) | low;
  return value.isFloat() ? bits.bitcast(type) : bits.to(type);
}

void forEachBlock(Emitter &e, StringRef name, Val count, int64_t threads,
                  function_ref<void(const ThreadBlock &, Val)> body) {
  if (count.constant() == 0)
    return;
  Val blocks = min(count, kMostBlocks), one = e.index(1);
  Val width = e.index(threads);
  OpBuilder::InsertionGuard guard(e.builder);
  auto launch = e.create<gpu::LaunchOp>(blocks, one, one, width, one, one);
  launch->setAttr(kNameAttr, e.builder.getStringAttr(name));
  e.builder.setInsertionPointToStart(&launch.getBody().front());
  ThreadBlock block{e, launch, e(launch.getThreadIds().x)};
  Val first = e(launch.getBlockIds().x);
  if (count.constant() && *count.constant() <= kMostBlocks)
    body(block, first);
  else
    e.loop(first, count, kMostBlocks, [&](Val number) { body(block, number); });
  e.create<gpu::TerminatorOp>();
}

void forEachThread(Emitter &e, StringRef name, ArrayRef<Val> grid,
                   function_ref<void(ArrayRef<Val>)> body) {
  Val count = productOf(e, grid);
  forEachBlock(e, name, ceilDiv(count, kBlockThreads), kBlockThreads,
               [&](const ThreadBlock &block, Val number) {
                 Val point = number * kBlockThreads + block.thread;
                 e.when(point < count, [&] { body(unravel(point, grid)); });
               });
}

Val loadAligned(Value buffer, Val offset, int64_t lanes) {
  Emitter &e = offset.emitter();
  Val vector = e.loadVector(buffer, {offset}, lanes);
  vector.value().getDefiningOp()->setAttr(kAlignedAttr,
                                          e.builder.getUnitAttr());
  return vector;
}

void storeAligned(Val vector, Value buffer, Val offset) {
  Emitter &e = offset.emitter();
  e.create<vector::StoreOp>(vector, buffer, offset.value())
      ->setAttr(kAlignedAttr, e.builder.getUnitAttr());
}

Vals unravel(Val number, ArrayRef<Val> grid) {
  Emitter &e = number.emitter();
  Vals point(grid.size(), e.index(0));
  auto isLong = [](Val extent) { return extent.constant() != 1; };
  size_t outermost = llvm::find_if(grid, isLong) - grid.begin();
  if (outermost == grid.size())
    return point;
  for (size_t axis = grid.size() - 1; axis > outermost; --axis) {
    if (!isLong(grid[axis]))
      continue;
    Val rest = e.emit<arith::DivUIOp>(number, grid[axis]);
    point[axis] = number - rest * grid[axis];
    number = rest;
  }
  point[outermost] = number;
  return point;
}

Val ceilLog2(Val count) {
  Emitter &e = count.emitter();
  if (std::optional<int64_t> known = count.constant())
    return e.index(llvm::Log2_64_Ceil(std::max<int64_t>(*known, 1)));
  Val below = max(count - 1, 0).to(e.builder.getI64Type());
  return (64 - e.emit<math::CountLeadingZerosOp>(below.value()))
      .to(count.type());
}

Val bisect(Val begin, Val end, function_ref<Val(Val)> isBefore) {
  Emitter &e = begin.emitter();
  SmallVector<Value> bounds{begin, end};
  auto loop = e.create<scf::WhileOp>(
      TypeRange(ValueRange(bounds)), bounds,
      [&](OpBuilder &, Location, ValueRange range) {
        e.create<scf::ConditionOp>(e(range[0]) < e(range[1]), range);
      },
      [&](OpBuilder &, Location, ValueRange range) {
        Val low = e(range[0]), high = e(range[1]), middle = (low + high) >> 1;
        Val isEarly = isBefore(middle);
        e.create<scf::YieldOp>(Emitter::unwrap(
            {select(isEarly, middle + 1, low), select(isEarly, high, middle)}));
      });
  return e(loop.getResult(0));
}

} // namespace mlarr::device
