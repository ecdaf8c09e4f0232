#include "lowering/math/NarrowFloats.h"

#include "lowering/support/Emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr {
namespace {

bool isNarrow(Type type) {
  return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(type));
}

/// Converts between f32 or f64 and the bits of f16 or bf16, held in i16.
class Converter {
public:
  Converter(Builder &b, Target target)
      : hasF16c(target.hasF16c), i16(b.getI16Type()), i32(b.getI32Type()),
        f16(b.getF16Type()), f32(b.getF32Type()) {}

  Val convert(Val x, Type from, Type to) const {
    if (isNarrow(from))
      return (from.isF16() ? fromF16(x) : fromBf16(x)).to(to);
    Val single = from.isF32() ? x : roundToOdd(x);
    return to.isF16() ? toF16(single) : toBf16(single);
  }

private:
  /// The difference of the exponent biases of f32 and f16, as bits of an f32.
  static constexpr int kRebias = (127 - 15) << 23;
  /// How many more bits of fraction f32 has than f16.
  static constexpr int kExtraBits = 13;

  /// Drops the lowest `count` bits, rounding to nearest even.
  static Val roundOff(Val bits, int count) {
    Val bias = ((bits >> count) & 1) + ((1 << (count - 1)) - 1);
    return shiftRightUnsigned(bits + bias, count);
  }

  /// f64 to f32, cut towards zero and made odd if inexact. Rounding that to
  /// fewer bits gives the same as rounding `x` itself.
  Val roundToOdd(Val x) const {
    Val nearest = x.to(f32);
    Val back = nearest.to(x.elementType());
    Val cut = nearest.bitcast(i32) - (abs(back) > abs(x)).to(i32);
    return (cut | (back != x).to(i32)).bitcast(f32);
  }

  Val fromBf16(Val half) const {
    return (half.toUnsigned(i32) << 16).bitcast(f32);
  }

  Val toBf16(Val x) const {
    Val bits = x.bitcast(i32);
    Val quietNaN = (bits >> 16) | 0x40;
    return select(x != x, quietNaN, roundOff(bits, 16)).to(i16);
  }

  Val fromF16(Val half) const {
    if (hasF16c)
      return half.bitcast(f16).to(f32);
    Val bits = half.toUnsigned(i32);
    Val magnitude = bits & 0x7fff;
    Val normal = (magnitude << kExtraBits) + kRebias;
    Val denormal = (magnitude.to(f32) * 0x1p-24).bitcast(i32);
    Val result = select(magnitude >= 0x7c00, normal + kRebias,
                        select(magnitude < 0x400, denormal, normal));
    return (result | ((bits & 0x8000) << 16)).bitcast(f32);
  }

  Val toF16(Val x) const {
    if (hasF16c)
      return x.to(f16).bitcast(i16);
    Val a = abs(x);
    Val normal = min(roundOff(a.bitcast(i32) - kRebias, kExtraBits), 0x7c00);
    // The last bit of 0.5 in f32 is worth as much as that of a denormal f16.
    Val denormal = (a + 0.5).bitcast(i32) & 0x7ff;
    Val result = select(x != x, 0x7e00, select(a < 0x1p-14, denormal, normal));
    return (result | ((x.bitcast(i32) >> 16) & 0x8000)).to(i16);
  }

  bool hasF16c;
  Type i16, i32, f16, f32;
};

void retypeToBits(ModuleOp module) {
  Type i16 = IntegerType::get(module.getContext(), 16);
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [&](FloatType type) -> Type { return isNarrow(type) ? i16 : type; });
  replacer.addReplacement([&](FloatAttr attr) -> Attribute {
    if (!isNarrow(attr.getType()))
      return attr;
    return IntegerAttr::get(i16, attr.getValue().bitcastToAPInt());
  });
  replacer.addReplacement([&](DenseElementsAttr attr) -> Attribute {
    return isNarrow(attr.getType()) ? attr.bitcast(i16) : attr;
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

} // namespace

LogicalResult lowerNarrowFloats(ModuleOp module, Target target) {
  struct Conversion {
    Operation *op;
    Type from, to;
  };
  SmallVector<Conversion> conversions;
  bool found = false;
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    if (llvm::none_of(op->getOperandTypes(), isNarrow) &&
        llvm::none_of(op->getResultTypes(), isNarrow))
      return success();
    found = true;
    if (isa<arith::ExtFOp, arith::TruncFOp>(op))
      conversions.push_back({op, getElementTypeOrSelf(op->getOperand(0)),
                             getElementTypeOrSelf(op->getResult(0))});
    else if (op->hasTrait<OpTrait::Elementwise>() &&
             !isa<arith::SelectOp, arith::BitcastOp>(op))
      return op->emitOpError("computes in a 16-bit float type; widen to f32");
    return success();
  });
  if (walk.wasInterrupted() || !found)
    return failure(walk.wasInterrupted());

  // Retyping comes first, as conversions with F16C bring f16 back.
  retypeToBits(module);
  for (auto [op, from, to] : conversions) {
    OpBuilder builder(op);
    Emitter e(builder, op->getLoc());
    Converter converter(builder, target);
    op->getResult(0).replaceAllUsesWith(
        converter.convert(e(op->getOperand(0)), from, to));
    op->erase();
  }
  return success();
}

} // namespace mlarr
