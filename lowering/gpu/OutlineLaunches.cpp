#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/FunctionTable.h"
#include "lowering/cpu/Services.h"
#include "lowering/gpu/Passes.h"
#include "lowering/gpu/threads/Launch.h"
#include "lowering/object/Ptx.h"
#include "runtime/include/mlarr/kernel_abi.h"

#include "mlir/Transforms/RegionUtils.h"

#include <cstddef>

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_OUTLINELAUNCHES
#include "lowering/gpu/Passes.h.inc"

namespace device {
namespace {

/// Carries values from the host into a device function, as its parameters.
class Parameters {
public:
  /// `inside` emits at the start of that function.
  Parameters(Emitter &host, Emitter &inside) : host(host), inside(inside) {}

  Value pass(Value value) {
    if (Value known = passed.lookup(value))
      return known;
    Value result = bringIn(value);
    return passed[value] = result;
  }

  /// Emits the array of their addresses, as `cuLaunchKernel` takes it.
  Value addresses() {
    Value slots = arrayOnStack(host, values);
    SmallVector<Value> pointers;
    for (size_t number = 0; number < values.size(); ++number)
      pointers.push_back(addBytes(host, slots, number * sizeof(int64_t)));
    return arrayOnStack(host, pointers);
  }

private:
  Value bringIn(Value value) {
    Operation *source = value.getDefiningOp();
    if (source && source->hasTrait<OpTrait::ConstantLike>())
      return inside.builder.clone(*source)->getResult(0);
    if (value.getType().isInteger(1))
      return inside(add(host(value).to(host.builder.getI32Type()))) != 0;
    auto type = dyn_cast<MemRefType>(value.getType());
    if (!type)
      return add(value);
    Value data = add(dataOf(host, value));
    SmallVector<Value> sizes;
    // No address depends on the first size, and the host answers queries.
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      if (type.isDynamicDim(axis))
        sizes.push_back(axis ? pass(host.dim(value, axis))
                             : inside.index(0).value());
    return bufferAt(inside, data, type, sizes);
  }

  Value add(Value value) {
    values.push_back(value);
    return inside.builder.getBlock()->addArgument(value.getType(), inside.loc);
  }

  Emitter &host, &inside;
  DenseMap<Value, Value> passed;
  SmallVector<Value> values;
};

class Outliner {
public:
  explicit Outliner(ModuleOp host)
      : symbols(host),
        module(OpBuilder::atBlockEnd(host.getBody())
                   .create<ModuleOp>(host.getLoc(), kDeviceModuleName)),
        functions(module) {}

  void outline(gpu::LaunchOp launch) {
    launch.walk([&](memref::DimOp size) {
      if (Value known = recomputeBefore(size, launch))
        size.replaceAllUsesWith(known);
    });
    IRRewriter rewriter(launch.getContext());
    (void)runRegionDCE(rewriter, launch->getRegions());

    OpBuilder builder(launch);
    Emitter e(builder, launch.getLoc());
    auto function =
        func::FuncOp::create(e.loc, "kernel", builder.getFunctionType({}, {}));
    Value parameters = moveBody(e, launch, function);
    auto [x, y, z] = launch.getBlockSizeOperandValues();
    if (auto threads = (e(x) * e(y) * e(z)).constant())
      function->setAttr(kThreadsAttr, builder.getI32IntegerAttr(*threads));
    auto name = launch->getAttrOfType<StringAttr>(kNameAttr);
    function = functions.intern(function, (name ? name.str() : "kernel") + "_");

    auto [gridX, gridY, gridZ] = launch.getGridSizeOperandValues();
    Value dynamic = launch.getDynamicSharedMemorySize();
    Val bytes = dynamic ? e(dynamic).to(builder.getIndexType()) : e.index(0);
    Value sizes = arrayOnStack(e, {gridX, gridY, gridZ, x, y, z, bytes});
    callService(
        e, offsetof(MlarrServices, launch), {},
        {text(e, kPtxName, ""),
         text(e, ("name." + function.getName()).str(), function.getName()),
         sizes, parameters});
    launch.erase();
  }

private:
  /// Returns the addresses of the parameters.
  Value moveBody(Emitter &host, gpu::LaunchOp launch, func::FuncOp function) {
    Block *entry = function.addEntryBlock();
    OpBuilder builder = OpBuilder::atBlockBegin(entry);
    Emitter e(builder, launch.getLoc());
    Parameters parameters(host, e);
    visitUsedValuesDefinedAbove(launch->getRegions(), [&](OpOperand *use) {
      use->set(parameters.pass(use->get()));
    });
    replaceAxes<gpu::BlockIdOp>(e, launch.getBlockIds());
    replaceAxes<gpu::ThreadIdOp>(e, launch.getThreadIds());
    replaceAxes<gpu::GridDimOp>(e, launch.getGridSize());
    replaceAxes<gpu::BlockDimOp>(e, launch.getBlockSize());
    for (auto [number, buffer] :
         llvm::enumerate(launch.getWorkgroupAttributions()))
      Value(buffer).replaceAllUsesWith(
          sharedBuffer(e, cast<MemRefType>(buffer.getType()), number));
    launch.walk([&](func::CallOp call) { declare(call.getCallee()); });

    Block &body = launch.getBody().front();
    entry->getOperations().splice(entry->end(), body.getOperations(),
                                  body.begin(), std::prev(body.end()));
    e.create<func::ReturnOp>();
    function.setType(builder.getFunctionType(entry->getArgumentTypes(), {}));
    return parameters.addresses();
  }

  template <typename Op>
  static void replaceAxes(Emitter &e, gpu::KernelDim3 axes) {
    using gpu::Dimension;
    for (auto [value, axis] :
         {std::pair(axes.x, Dimension::x), std::pair(axes.y, Dimension::y),
          std::pair(axes.z, Dimension::z)})
      if (!value.use_empty())
        value.replaceAllUsesWith(e.create<Op>(axis));
  }

  /// Equal functions must name equal globals. Each block has its own anyway.
  Value sharedBuffer(Emitter &e, MemRefType type, size_t number) {
    std::string name;
    llvm::raw_string_ostream(name)
        << "shared" << number << "_" << type.getNumElements() << "x"
        << type.getElementType();
    // An empty buffer stands for dynamic shared memory, which is external.
    bool isDynamic = type.getNumElements() == 0;
    if (declared.insert(name).second)
      OpBuilder::atBlockBegin(module.getBody())
          .create<memref::GlobalOp>(
              e.loc, name,
              e.builder.getStringAttr(isDynamic ? "public" : "private"), type,
              isDynamic ? Attribute() : e.builder.getUnitAttr(),
              /*constant=*/false, e.builder.getI64IntegerAttr(16));
    return e.create<memref::GetGlobalOp>(type, name);
  }

  /// Moves the declaration of a function of libdevice to the device's module.
  void declare(StringRef name) {
    if (!declared.insert(name).second)
      return;
    Operation *callee = symbols.lookup(name);
    symbols.remove(callee);
    callee->moveBefore(module.getBody(), module.getBody()->begin());
  }

  /// The address of the host's constant `name`, which ends in NUL.
  Value text(Emitter &e, StringRef name, StringRef content) {
    auto global = symbols.lookup<LLVM::GlobalOp>(name);
    if (!global)
      symbols.insert(global = stringConstant(e.loc, name, content));
    return e.create<LLVM::AddressOfOp>(global);
  }

  SymbolTable symbols;
  ModuleOp module;
  FunctionTable functions;
  llvm::StringSet<> declared;
};

void replaceTransfer(gpu::MemcpyOp op) {
  OpBuilder builder(op);
  Emitter e(builder, op.getLoc());
  Val bytes =
      productOf(e, sizesOf(e, op.getDst())) * itemSizeOf(op.getDst().getType());
  callService(
      e, offsetof(MlarrServices, copy), {},
      {dataOf(e, op.getDst()), dataOf(e, op.getSrc()), bytes,
       constantI64(e,
                   op->getAttrOfType<IntegerAttr>(kDirectionAttr).getInt())});
  op.erase();
}

struct OutlineLaunchesPass : impl::OutlineLaunchesBase<OutlineLaunchesPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    module.walk(replaceTransfer);
    SmallVector<gpu::LaunchOp> launches;
    module.walk([&](gpu::LaunchOp launch) { launches.push_back(launch); });
    Outliner outliner(module);
    for (gpu::LaunchOp launch : launches)
      outliner.outline(launch);
  }
};

} // namespace
} // namespace device
} // namespace mlarr
