#pragma once

#include <sstream>
#include <string>

namespace device {

/// The driver's CUresult.
enum class Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidContext = 201,
  InvalidPtx = 218,
  InvalidHandle = 400,
  NotFound = 500,
  IllegalAddress = 700,
  LaunchTimeout = 702,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  LaunchFailed = 719,
};

struct Fault {
  Status status;
  std::string message;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status,
                                                 Parts... parts) {
  std::ostringstream text;
  (text << ... << parts);
  throw Fault{status, text.str()};
}

} // namespace device
