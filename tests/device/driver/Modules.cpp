// Loading PTX, and launching its kernels.

#include "tests/device/driver/Driver.h"
#include "tests/device/ptx/Parser.h"

#include <algorithm>
#include <cstdio>

namespace device {
namespace {

constexpr uint64_t defaultSharedBytes = 48 << 10, maxParameterBytes = 4096;
// Of CUjit_option and CUfunction_attribute.
constexpr int errorLogOption = 5, errorLogSizeOption = 6;
constexpr int maxDynamicSharedAttribute = 8;

void load(Driver &d, Module &module) {
  const Program &program = module.program;
  PlaceGlobal place = [&](std::span<const uint8_t> bytes) {
    uint64_t address = d.memory.allocate(module.context->ordinal, bytes.size());
    module.globals.push_back(address);
    std::ranges::copy(bytes, d.memory.find(address, 0, Status::InvalidValue));
    return address;
  };
  Parser(module.program, place).parse();
  if (program.target > module.context->capability)
    fail(Status::InvalidPtx, "the target sm_", program.target,
         " is newer than the device");
  for (const Function &function : program.functions) {
    if (!function.isKernel)
      continue;
    if (program.staticSharedBytes(function) > defaultSharedBytes)
      fail(Status::InvalidPtx, function.name, " uses too much shared data");
    if (!function.parameters.empty() &&
        function.parameters.back().offset + function.parameters.back().bytes >
            maxParameterBytes)
      fail(Status::InvalidPtx, function.name, " uses too much parameter space");
  }
}

void unload(Driver &d, Module &module) {
  for (uint64_t address : module.globals)
    d.memory.release(address);
  d.kernels.remove_if([&](Kernel &each) { return each.module == &module; });
  d.modules.destroy(&module);
}

void checkSizes(const Launch &launch) {
  constexpr uint32_t maxGrid[] = {0x7fffffff, 65535, 65535};
  constexpr uint32_t maxBlock[] = {1024, 1024, 64};
  uint64_t threads = 1;
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (!launch.grid[axis] || launch.grid[axis] > maxGrid[axis])
      fail(Status::InvalidValue, "invalid grid size ", launch.grid[axis]);
    if (!launch.block[axis] || launch.block[axis] > maxBlock[axis])
      fail(Status::InvalidValue, "invalid block size ", launch.block[axis]);
    threads *= launch.block[axis];
  }
  const Function &kernel = launch.kernel;
  if (threads > std::min<uint64_t>(kernel.maxThreads, 1024) ||
      (kernel.requiredThreads[0] && kernel.requiredThreads != launch.block))
    fail(Status::InvalidValue, kernel.name, " cannot have a block of ", threads,
         " threads");
}

} // namespace

DRIVER_API cuModuleLoadDataEx(Module **handle, const char *image,
                              unsigned optionCount, int *options,
                              void **values) {
  return enter([&](Driver &d) {
    if (!handle || !image)
      fail(Status::InvalidValue, "the module or its image is null");
    Module &module = d.modules.emplace_back(Module{&d.current(), {image}});
    try {
      load(d, module);
    } catch (const Fault &fault) {
      unload(d, module);
      int *end = options + optionCount;
      int *log = std::find(options, end, errorLogOption);
      int *size = std::find(options, end, errorLogSizeOption);
      if (log != end && size != end)
        std::snprintf(static_cast<char *>(values[log - options]),
                      unsigned(uintptr_t(values[size - options])), "%s",
                      fault.message.c_str());
      throw;
    }
    *handle = &module;
  });
}

DRIVER_API cuModuleUnload(Module *module) {
  return enter([&](Driver &d) {
    if (d.modules.at(module).context != &d.current())
      fail(Status::InvalidContext, "the module is from another context");
    unload(d, *module);
  });
}

DRIVER_API cuModuleGetFunction(Kernel **kernel, Module *module,
                               const char *name) {
  return enter([&](Driver &d) {
    const Program &program = d.modules.at(module).program;
    auto function = std::ranges::find(program.functions, name, &Function::name);
    if (function == program.functions.end() || !function->isKernel)
      fail(Status::NotFound, "the module has no kernel ", name);
    auto known = std::ranges::find(d.kernels, &*function, &Kernel::function);
    output(kernel) =
        known != d.kernels.end()
            ? &*known
            : &d.kernels.emplace_back(Kernel{
                  module, &*function,
                  defaultSharedBytes - program.staticSharedBytes(*function)});
  });
}

DRIVER_API cuFuncSetAttribute(Kernel *kernel, int attribute, int value) {
  return enter([&](Driver &d) {
    Module &module = *d.kernels.at(kernel).module;
    if (attribute != maxDynamicSharedAttribute)
      fail(Status::InvalidValue, "the test device cannot set ", attribute);
    if (value < 0 ||
        value + module.program.staticSharedBytes(*kernel->function) >
            module.context->maxSharedBytes())
      fail(Status::InvalidValue, "the device has too little shared memory");
    kernel->maxDynamicSharedBytes = value;
  });
}

DRIVER_API cuLaunchKernel(Kernel *kernel, unsigned gridX, unsigned gridY,
                          unsigned gridZ, unsigned blockX, unsigned blockY,
                          unsigned blockZ, unsigned sharedBytes, Stream *stream,
                          void **parameters, void **extra) {
  return enter([&](Driver &d) {
    Context &context = d.current();
    Module &module = *d.kernels.at(kernel).module;
    if (module.context != &context || d.streamAt(stream).context != &context)
      fail(Status::InvalidHandle,
           "the kernel or the stream is from another context");
    if (extra || (!parameters && !kernel->function->parameters.empty()))
      fail(Status::InvalidValue, "the kernel's parameters are missing");
    if (sharedBytes > kernel->maxDynamicSharedBytes)
      fail(Status::InvalidValue,
           "too much dynamic shared memory: ", sharedBytes, " bytes");
    Launch launch{module.program,
                  *kernel->function,
                  context.ordinal,
                  {gridX, gridY, gridZ},
                  {blockX, blockY, blockZ},
                  sharedBytes,
                  parameters,
                  setting("BACKWARD", 0) != 0,
                  setting("COUNT_CONFLICTS", 0) != 0,
                  setting("INSTRUCTION_LIMIT", uint64_t(1) << 32)};
    checkSizes(launch);
    try {
      run(launch, d.memory, d.counters);
    } catch (const Fault &fault) {
      // A launch is asynchronous: only later calls learn of its fault.
      context.fault = fault;
    }
  });
}

} // namespace device
