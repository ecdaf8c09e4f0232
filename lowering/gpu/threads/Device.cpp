#include "lowering/gpu/threads/Device.h"

#include "lowering/cpu/Buffers.h"
#include "runtime/include/mlarr/kernel_abi.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlarr::device {

std::optional<Gpu> gpuNamed(StringRef name) {
  bool allowsTf32 = name.consume_back("+tf32");
  for (StringRef architecture : {"sm_80", "sm_90"})
    if (name == architecture)
      return Gpu{architecture, allowsTf32};
  return std::nullopt;
}

std::optional<Gpu> gpuOf(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto name = op->getAttrOfType<StringAttr>(kGpuAttr))
      return gpuNamed(name);
  return std::nullopt;
}

bool isForGpu(OpBuilder &builder) {
  return gpuOf(builder.getBlock()->getParentOp()).has_value();
}

Value onHost(Value allocation) {
  allocation.getDefiningOp()->setAttr(kHostAttr,
                                      UnitAttr::get(allocation.getContext()));
  return allocation;
}

bool isOnHost(Value buffer) {
  Operation *source = stripDenseViews(buffer).getDefiningOp();
  return source && (isa<memref::AllocaOp, memref::GetGlobalOp>(source) ||
                    source->hasAttr(kHostAttr));
}

void transfer(Emitter &e, Value to, Value from) {
  int64_t direction = isOnHost(to)     ? MLARR_DEVICE_TO_HOST
                      : isOnHost(from) ? MLARR_HOST_TO_DEVICE
                                       : MLARR_DEVICE_TO_DEVICE;
  e.create<gpu::MemcpyOp>(Type(), ValueRange(), to, from)
      ->setAttr(kDirectionAttr, e.builder.getI64IntegerAttr(direction));
}

Value transferred(Emitter &e, Value buffer) {
  Value copy =
      allocate(e, cast<MemRefType>(buffer.getType()), sizesOf(e, buffer));
  transfer(e, isOnHost(buffer) ? copy : onHost(copy), buffer);
  return copy;
}

} // namespace mlarr::device
