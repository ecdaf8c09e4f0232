// MLIR's NVVM dialect lacks several of these, and writes others as assembly.

#include "lowering/gpu/products/Instructions.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlarr::device {
namespace {

StringRef registerClassOf(Type type) {
  unsigned bits = type.getIntOrFloatBitWidth();
  if (isa<FloatType>(type))
    return bits == 64 ? "d" : "f";
  return bits == 64 ? "l" : bits == 32 ? "r" : "h";
}

/// In `text`, $0 is the first of `count` results, and the operands follow them.
Vals assembly(Emitter &e, const Twine &text, ArrayRef<Val> operands,
              Type type = {}, int64_t count = 0) {
  std::string constraints;
  for (int64_t n = 0; n < count; ++n)
    constraints += ("=" + registerClassOf(type) + ",").str();
  for (Val operand : operands)
    constraints += (registerClassOf(operand.type()) + ",").str();
  constraints += "~{memory}";
  if (count > 1)
    type = LLVM::LLVMStructType::getLiteral(type.getContext(),
                                            SmallVector<Type>(count, type));
  auto op = e.create<LLVM::InlineAsmOp>(
      type, Emitter::unwrap(operands), text.str(), constraints,
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::AsmDialectAttr(), ArrayAttr());
  if (count <= 1)
    return e.wrap(op->getResults());
  Vals results;
  for (int64_t n = 0; n < count; ++n)
    results.push_back(e(e.create<LLVM::ExtractValueOp>(op.getRes(), n)));
  return results;
}

std::string registerList(int64_t first, int64_t count) {
  std::string list;
  for (int64_t n = 0; n < count; ++n)
    list += (n ? ", $" : "$") + std::to_string(first + n);
  return count > 1 ? "{" + list + "}" : list;
}

std::string accessSuffix(Type element, int64_t count) {
  return (count > 1 ? ".v" + std::to_string(count) : "") + ".b" +
         std::to_string(element.getIntOrFloatBitWidth());
}

} // namespace

Val dynamicShared(const ThreadBlock &block, int64_t bytes) {
  Emitter &e = block.e;
  Type i32 = e.builder.getI32Type();
  Value memory = block.shared(e.builder.getI8Type(), 0);
  Val address = e.emit<memref::ExtractAlignedPointerAsIndexOp>(memory).to(i32);
  OpBuilder::InsertionGuard guard(e.builder);
  e.builder.setInsertionPoint(block.launch);
  cast<gpu::LaunchOp>(block.launch)
      .getDynamicSharedMemorySizeMutable()
      .assign(e.constant(i32, bytes).value());
  return address;
}

Vals loadShared(Val address, Type element, int64_t count) {
  return assembly(address.emitter(),
                  llvm::formatv("ld.shared{0} {1}, [${2}];",
                                accessSuffix(element, count),
                                registerList(0, count), count),
                  {address}, element, count);
}

void storeShared(Val address, ArrayRef<Val> values) {
  Vals operands = {address};
  llvm::append_range(operands, values);
  assembly(address.emitter(),
           llvm::formatv("st.shared{0} [$0], {1};",
                         accessSuffix(values[0].type(), values.size()),
                         registerList(1, values.size())),
           operands);
}

Val globalAddressOf(Val buffer) {
  Emitter &e = buffer.emitter();
  Type i64 = e.builder.getI64Type();
  Val generic = e.emit<memref::ExtractAlignedPointerAsIndexOp>(buffer.value());
  return assembly(e, "cvta.to.global.u64 $0, $1;", {generic.to(i64)}, i64,
                  1)[0];
}

void startCopy(Val to, Val from, int64_t bytes, Val isStored) {
  Emitter &e = to.emitter();
  // Only whole vectors can pass by the first level of the cache.
  assembly(e,
           llvm::formatv("cp.async.{0}.shared.global [$0], [$1], {1}, $2;",
                         bytes == 16 ? "cg" : "ca", bytes),
           {to, from, select(isStored, e.constant(to.type(), bytes), 0)});
}

void commitCopies(Emitter &e) { assembly(e, "cp.async.commit_group;", {}); }

void awaitCopies(Emitter &e, int64_t newest) {
  assembly(e, "cp.async.wait_group " + Twine(newest) + ";", {});
}

Vals loadMatrices(Val address, bool transposed) {
  return assembly(address.emitter(),
                  Twine("ldmatrix.sync.aligned.m8n8.x4") +
                      (transposed ? ".trans" : "") +
                      ".shared.b16 {$0, $1, $2, $3}, [$4];",
                  {address}, address.type(), 4);
}

Val roundToTf32(Val bits) {
  return assembly(bits.emitter(), "cvt.rna.tf32.f32 $0, $1;", {bits},
                  bits.type(), 1)[0];
}

Vals multiplyMatrices(Type element, ArrayRef<Val> a, ArrayRef<Val> b,
                      ArrayRef<Val> sums) {
  StringRef name = element.isF16() ? "f16" : element.isBF16() ? "bf16" : "tf32";
  return assembly(
      a[0].emitter(),
      llvm::formatv("mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 "
                    "{2}, {3}, {4}, {5};",
                    element.isF32() ? 8 : 16, name, registerList(0, 4),
                    registerList(4, 4), registerList(8, 2),
                    registerList(10, 4)),
      llvm::to_vector(llvm::concat<const Val>(a, b, sums)), sums[0].type(), 4);
}

} // namespace mlarr::device
