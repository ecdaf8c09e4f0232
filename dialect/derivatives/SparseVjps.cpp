// Ops that name a storage. A gradient is that of the tensor's elements, however
// they are stored; `mlarr-infer-storage` chooses its storage afterwards.
#include "dialect/derivatives/Vjp.h"
#include "dialect/rules/StorageType.h"

using namespace mlir;

namespace mlarr {
namespace {

int64_t valuesPart(StringRef storage) {
  return StorageType::parse(storage).parts().size();
}

Expr component(Expr x, StringRef storage, int64_t part) {
  ImplicitLocOpBuilder &builder = x.builder();
  Value count = builder.create<ToSizeOp>(
      builder.getIndexType(), apply<StoredCountOp>(x, storage, part).value());
  return apply<StoredOp>(x, ValueRange(count), Axes(ShapedType::kDynamic),
                         storage, part);
}

Grads assembleVjp(AssembleOp op, const Vjp &v) {
  StringRef storage = op.getStorage();
  Grads grads(valuesPart(storage));
  Expr sampled = apply<SampleOp>(v.cotangent(), v.result(), storage);
  grads.push_back(component(sampled, storage, grads.size()));
  return grads;
}

Grads storedVjp(StoredOp op, const Vjp &v) {
  SmallVector<Value> components;
  for (uint64_t part = 0; part < op.getPart(); ++part)
    components.push_back(component(v.input(), op.getStorage(), part));
  components.push_back(v.cotangent());
  auto [statics, dynamics] = splitSizes(v.input().shape());
  return {emit<AssembleOp>(v.builder(), components, dynamics, statics,
                           op.getStorage())};
}

} // namespace

void defineSparseVjps(MLIRContext &c) {
  auto firstOnly = [](auto, unsigned position) { return position == 0; };
  defVjp<ConvertOp>(c, [](const Vjp &v) { return Grads{v.cotangent()}; });
  defVjp<SampleOp>(
      c,
      [](SampleOp op, const Vjp &v) {
        return Grads{
            apply<SampleOp>(v.cotangent(), v.input(1), op.getStorage())};
      },
      firstOnly);
  defVjp<FromEntriesOp>(
      c,
      [](FromEntriesOp op, const Vjp &v) {
        Exprs indices = asExprs(v.builder(), op.getIndices());
        return Grads{gather(v.cotangent(), indices, 0)};
      },
      firstOnly);
  defVjp<AssembleOp>(
      c, [](AssembleOp op, const Vjp &v) { return assembleVjp(op, v); },
      [](AssembleOp op, unsigned position) {
        return position + 1 == op.getComponents().size();
      });
  defVjp<StoredOp>(
      c, [](StoredOp op, const Vjp &v) { return storedVjp(op, v); },
      [](StoredOp op, unsigned) {
        return int64_t(op.getPart()) == valuesPart(op.getStorage());
      });
}

} // namespace mlarr
