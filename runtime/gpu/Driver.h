// The part of the CUDA driver API that the runtime uses. It is declared here
// and found with dlopen, so one build serves machines with and without a
// driver.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace mlarr::cuda {

using Status = int;
using Device = int;
using Address = unsigned long long;
using Context = struct CUctx_st *;
using Event = struct CUevent_st *;
using Function = struct CUfunc_st *;
using Module = struct CUmod_st *;
using Stream = struct CUstream_st *;

inline constexpr Status kOutOfMemory = 2;
inline constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
inline constexpr int kErrorLog = 5, kErrorLogBytes = 6;
inline constexpr int kMaxDynamicSharedBytes = 8;
inline constexpr unsigned kDisableTiming = 2;

// Each function's name in cuda.h, the suffix of its symbol, and its parameters.
#define MLARR_CUDA_FUNCTIONS(F)                                                \
  F(cuInit, "", unsigned)                                                      \
  F(cuDriverGetVersion, "", int *)                                             \
  F(cuGetErrorName, "", Status, const char **)                                 \
  F(cuGetErrorString, "", Status, const char **)                               \
  F(cuDeviceGetCount, "", int *)                                               \
  F(cuDeviceGet, "", Device *, int)                                            \
  F(cuDeviceGetName, "", char *, int, Device)                                  \
  F(cuDeviceGetAttribute, "", int *, int, Device)                              \
  F(cuDevicePrimaryCtxRetain, "", Context *, Device)                           \
  F(cuCtxPushCurrent, "_v2", Context)                                          \
  F(cuCtxPopCurrent, "_v2", Context *)                                         \
  F(cuMemGetInfo, "_v2", size_t *, size_t *)                                   \
  F(cuMemAlloc, "_v2", Address *, size_t)                                      \
  F(cuMemFree, "_v2", Address)                                                 \
  F(cuMemcpyHtoDAsync, "_v2", Address, const void *, size_t, Stream)           \
  F(cuMemcpyDtoHAsync, "_v2", void *, Address, size_t, Stream)                 \
  F(cuMemcpyDtoDAsync, "_v2", Address, Address, size_t, Stream)                \
  F(cuMemcpyPeerAsync, "", Address, Context, Address, Context, size_t, Stream) \
  F(cuStreamCreate, "", Stream *, unsigned)                                    \
  F(cuStreamSynchronize, "", Stream)                                           \
  F(cuStreamWaitEvent, "", Stream, Event, unsigned)                            \
  F(cuEventCreate, "", Event *, unsigned)                                      \
  F(cuEventRecord, "", Event, Stream)                                          \
  F(cuEventDestroy, "_v2", Event)                                              \
  F(cuModuleLoadDataEx, "", Module *, const void *, unsigned, int *, void **)  \
  F(cuModuleUnload, "", Module)                                                \
  F(cuModuleGetFunction, "", Function *, Module, const char *)                 \
  F(cuFuncSetAttribute, "", Function, int, int)                                \
  F(cuLaunchKernel, "", Function, unsigned, unsigned, unsigned, unsigned,      \
    unsigned, unsigned, unsigned, Stream, void **, void **)

struct Driver {
#define MLARR_DECLARE(name, suffix, ...) Status (*name)(__VA_ARGS__);
  MLARR_CUDA_FUNCTIONS(MLARR_DECLARE)
#undef MLARR_DECLARE

  /// Throws unless `status` is success. Any call may report the failure of
  /// work that was queued before it.
  void check(Status status, std::string_view subject,
             std::string_view action) const {
    if (status != 0) [[unlikely]]
      fail(status, subject, action);
  }
  [[noreturn]] void fail(Status status, std::string_view subject,
                         std::string_view action,
                         std::string_view details = {}) const;

  int deviceCount = 0;
};

/// The initialized driver. On a machine without a driver or without a GPU it is
/// null, and `absence` says why. Throws if the driver is there but broken.
const Driver *findDriver(std::string &absence);

/// Whether the driver was initialized before this process was forked. None of
/// its functions may then be called.
bool isInherited();

inline Address addressOf(const void *memory) {
  return reinterpret_cast<Address>(memory);
}

} // namespace mlarr::cuda
