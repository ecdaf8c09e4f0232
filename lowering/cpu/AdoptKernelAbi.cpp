#include "dialect/ir/Dialect.h"
#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/Passes.h"
#include "lowering/cpu/Services.h"
#include "lowering/gpu/threads/Device.h"
#include "runtime/include/mlarr/kernel_abi.h"

#include <cstddef>

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_ADOPTKERNELABI
#include "lowering/cpu/Passes.h.inc"

namespace {

/// Whether the size in bytes is known, and far from overflowing.
bool hasModestSize(MemRefType type) {
  double count = 1;
  for (int64_t size : type.getShape())
    count *= std::max<int64_t>(size, 1);
  return type.hasStaticShape() && count < 1e9;
}

/// Replaces `alloc` by a service that takes `arguments`, a rank and a shape.
void allocateThrough(size_t service, memref::AllocOp alloc,
                     ArrayRef<int64_t> arguments) {
  OpBuilder builder(alloc);
  Emitter e(builder, alloc.getLoc());
  MemRefType type = alloc.getType();
  SmallVector<Value> operands;
  if (service != offsetof(MlarrServices, result) && hasModestSize(type)) {
    // As one large item, which spares the code that stores a shape.
    operands = {constantI64(e, itemSizeOf(type) * type.getNumElements()),
                constantI64(e, 0), arrayOnStack(e, {})};
  } else {
    for (int64_t argument : arguments)
      operands.push_back(constantI64(e, argument));
    operands.push_back(constantI64(e, type.getRank()));
    operands.push_back(arrayOnStack(e, Emitter::unwrap(sizesOf(e, alloc))));
  }
  Value data = callService(e, service, pointerType(e), operands);
  alloc.replaceAllUsesWith(bufferAt(e, data, type, alloc.getDynamicSizes()));
  alloc.erase();
}

LogicalResult adoptResults(func::FuncOp function) {
  Operation *terminator = function.front().getTerminator();
  for (OpOperand &result : terminator->getOpOperands()) {
    unsigned index = result.getOperandNumber();
    auto alloc = result.get().getDefiningOp<memref::AllocOp>();
    auto dtype =
        function.getResultAttrOfType<IntegerAttr>(index, "mlarr.dtype");
    if (!alloc || !dtype)
      return terminator->emitError()
             << "result " << index
             << " needs an allocation of its own and a 'mlarr.dtype'";
    allocateThrough(offsetof(MlarrServices, result), alloc,
                    {index, dtype.getValue().getSExtValue()});
  }
  terminator->setOperands({});
  return success();
}

Value loadTensor(Emitter &e, MemRefType type, Value tensors, int64_t number) {
  int64_t start = number * sizeof(MlarrArgument);
  Value data =
      loadAt(e, pointerType(e), tensors, start + offsetof(MlarrArgument, data));
  SmallVector<Value> sizes;
  if (!type.hasStaticShape()) {
    Value shape = loadAt(e, pointerType(e), tensors,
                         start + offsetof(MlarrArgument, shape));
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      if (type.isDynamicDim(axis))
        sizes.push_back(
            loadAt(e, e.builder.getIndexType(), shape, axis * sizeof(int64_t)));
  }
  return bufferAt(e, data, type, sizes);
}

/// Replaces the arguments that follow the services.
LogicalResult adoptArguments(func::FuncOp function) {
  Block &entry = function.front();
  OpBuilder builder = OpBuilder::atBlockBegin(&entry);
  Emitter e(builder, function.getLoc());
  unsigned count = entry.getNumArguments() - 1;
  Value tensors = entry.addArgument(pointerType(e), e.loc);
  Value sizes = entry.addArgument(pointerType(e), e.loc);
  int64_t tensorCount = 0, sizeCount = 0;
  for (BlockArgument argument : entry.getArguments().slice(1, count)) {
    Type type = argument.getType();
    if (auto buffer = dyn_cast<MemRefType>(type))
      argument.replaceAllUsesWith(
          loadTensor(e, buffer, tensors, tensorCount++));
    else if (type.isIndex())
      argument.replaceAllUsesWith(
          loadAt(e, type, sizes, sizeCount++ * sizeof(int64_t)));
    else
      return function.emitError()
             << "a kernel takes tensors and index values, got " << type;
  }
  entry.eraseArguments(1, count);
  return success();
}

LogicalResult makeEntryPoint(func::FuncOp function) {
  if (failed(adoptResults(function)) || failed(adoptArguments(function)))
    return failure();
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  function.setFunctionType(FunctionType::get(
      function.getContext(), function.front().getArgumentTypes(), {}));
  function.setName(("mlarr_" + function.getName()).str());
  return success();
}

/// The address of a constant copy of `text` that ends in NUL.
Value cString(Emitter &e, SymbolTable &symbols, StringRef text) {
  LLVM::GlobalOp global = stringConstant(e.loc, "message", text);
  symbols.insert(global);
  return e.create<LLVM::AddressOfOp>(global);
}

void replaceDealloc(memref::DeallocOp op) {
  OpBuilder builder(op);
  Emitter e(builder, op.getLoc());
  callService(e, offsetof(MlarrServices, release), {},
              dataOf(e, op.getMemref()));
  op.erase();
}

void replaceRaise(RaiseOp op, SymbolTable &symbols) {
  OpBuilder builder(op);
  Emitter e(builder, op.getLoc());
  callService(
      e, offsetof(MlarrServices, fail), {},
      {constantI64(e, op.getKind()), cString(e, symbols, op.getMessage()),
       constantI64(e, op.getValues().size()), arrayOnStack(e, op.getValues())});
  op.erase();
}

/// A task may call no service, so routines are looked up before its loop.
Value lookUpRoutine(LapackCallOp op, SymbolTable &symbols) {
  Operation *point = op;
  while (auto loop = point->getParentOfType<scf::ParallelOp>())
    point = loop;
  OpBuilder builder(point);
  Emitter e(builder, op.getLoc());
  return callService(e, offsetof(MlarrServices, routine), pointerType(e),
                     cString(e, symbols, op.getRoutine()));
}

/// Inside a task, it would make the task capture the buffer's whole descriptor.
Value dataAtDefinition(Value buffer) {
  OpBuilder builder(buffer.getContext());
  builder.setInsertionPointAfterValue(buffer);
  Emitter e(builder, buffer.getLoc());
  return dataOf(e, buffer);
}

/// Fortran takes addresses, and after them the length of each string.
void replaceLapackCall(LapackCallOp op, SymbolTable &symbols) {
  SmallVector<Value> operands{lookUpRoutine(op, symbols)};
  OpBuilder builder(op);
  Emitter e(builder, op.getLoc());
  Type i64 = builder.getI64Type();
  auto offset = op.getOffsets().begin();
  int64_t characters = 0;
  for (Value input : op.getInputs()) {
    characters += input.getType().isInteger(8);
    if (auto buffer = dyn_cast<MemRefType>(input.getType())) {
      Value data = dataAtDefinition(input);
      operands.push_back(e.create<LLVM::GEPOp>(pointerType(e),
                                               buffer.getElementType(), data,
                                               castTo(e, i64, *offset++)));
    } else {
      operands.push_back(arrayOnStack(e, input));
    }
  }
  Value info = operands.emplace_back(arrayOnStack(e, constantI64(e, 0)));
  operands.append(characters, constantI64(e, 1));
  auto type = LLVM::LLVMFunctionType::get(
      LLVM::LLVMVoidType::get(op.getContext()),
      llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  e.create<LLVM::CallOp>(type, operands);
  op.replaceAllUsesWith(loadAt(e, i64, info, 0));
  op.erase();
}

/// The project's own functions do, also those that the build has compiled.
bool takesServices(func::FuncOp function) {
  return !function.isExternal() || function.getName().starts_with("mlarr.");
}

LogicalResult useServices(func::FuncOp function, SymbolTable &symbols) {
  WalkResult result = function.walk([&](Operation *op) -> WalkResult {
    if (auto call = dyn_cast<func::CallOp>(op)) {
      if (takesServices(symbols.lookup<func::FuncOp>(call.getCallee())))
        call->insertOperands(0, function.getArgument(0));
    } else if (auto routine = dyn_cast<LapackCallOp>(op)) {
      replaceLapackCall(routine, symbols);
    } else if (op->getParentOfType<scf::ParallelOp>()) {
      if (isa<RaiseOp>(op))
        return op->emitError("a parallel loop cannot raise an error");
    } else if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
      allocateThrough(alloc->hasAttr(device::kHostAttr)
                          ? offsetof(MlarrServices, allocateHost)
                          : offsetof(MlarrServices, allocate),
                      alloc, itemSizeOf(alloc.getType()));
    } else if (auto dealloc = dyn_cast<memref::DeallocOp>(op)) {
      replaceDealloc(dealloc);
    } else if (auto raise = dyn_cast<RaiseOp>(op)) {
      replaceRaise(raise, symbols);
    }
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// A task may call no service but `scratch`, and neither may its callees.
LogicalResult checkCallsFromTasks(Operation *root, SymbolTable &symbols,
                                  DenseSet<Operation *> &checked) {
  bool inCallee = isa<func::FuncOp>(root);
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    if (inCallee &&
        isa<memref::AllocOp, scf::ParallelOp, RaiseOp, LapackCallOp>(op))
      return op->emitOpError("is in a function that a parallel loop calls");
    auto call = dyn_cast<func::CallOp>(op);
    if (!call || !(inCallee || op->getParentOfType<scf::ParallelOp>()))
      return WalkResult::advance();
    Operation *callee = symbols.lookup(call.getCallee());
    return checked.insert(callee).second
               ? checkCallsFromTasks(callee, symbols, checked)
               : success();
  });
  return failure(result.wasInterrupted());
}

struct AdoptKernelAbiPass : impl::AdoptKernelAbiBase<AdoptKernelAbiPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    DenseSet<Operation *> checked;
    if (failed(checkCallsFromTasks(module, symbols, checked)))
      return signalPassFailure();
    for (auto function : module.getOps<func::FuncOp>()) {
      if (!takesServices(function))
        continue;
      Type services = LLVM::LLVMPointerType::get(&getContext());
      if (function.isExternal()) {
        function.setType(
            function.getTypeWithArgsAndResults(0, services, {}, {}));
        continue;
      }
      function.insertArgument(0, services, {}, function.getLoc());
      if ((function.isPublic() && failed(makeEntryPoint(function))) ||
          failed(useServices(function, symbols)))
        return signalPassFailure();
    }
  }
};

} // namespace
} // namespace mlarr
