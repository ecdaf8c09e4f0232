#include "lowering/object/Link.h"

#include "dialect/rules/Error.h"
#include "lowering/object/Symbols.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/Errno.h"

#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <list>
#include <mutex>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

namespace mlarr {
namespace {

[[noreturn]] void failToLink(const llvm::Twine &reason) {
  throw Error(ErrorKind::Runtime, ("cannot link a kernel: " + reason).str());
}

class Descriptor {
public:
  explicit Descriptor(int number) : number(number) {
    if (number < 0)
      failToLink(llvm::sys::StrError());
  }
  Descriptor(const Descriptor &) = delete;
  ~Descriptor() { close(); }

  void close() {
    if (number >= 0)
      ::close(std::exchange(number, -1));
  }
  std::string path() const { return "/proc/self/fd/" + std::to_string(number); }

  int number;
};

void writeAll(const Descriptor &file, llvm::StringRef bytes) {
  while (!bytes.empty()) {
    ssize_t written = llvm::sys::RetryAfterSignal(-1, ::write, file.number,
                                                  bytes.data(), bytes.size());
    if (written < 0)
      failToLink(llvm::sys::StrError());
    bytes = bytes.drop_front(written);
  }
}

std::string readAll(const Descriptor &file) {
  std::string bytes;
  char block[16384];
  ssize_t count;
  while ((count = llvm::sys::RetryAfterSignal(-1, ::read, file.number,
                                              &block[0], sizeof block)) > 0)
    bytes.append(block, count);
  return bytes;
}

std::string pathOfLoadedLibrary(const char *soname) {
  link_map *library = nullptr;
  void *handle = dlopen(soname, RTLD_LAZY);
  if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &library) != 0)
    failToLink(llvm::Twine("cannot find ") + soname);
  return library->l_name;
}

/// The libraries that may define `names`. Reading one takes longer than
/// linking.
std::vector<std::string> librariesFor(const llvm::StringSet<> &names,
                                      llvm::StringRef mathLibrary) {
  bool needsMath = false, needsC = false;
  for (llvm::StringRef name : names.keys())
    (name.starts_with("Sleef_") ? needsMath : needsC) = true;
  std::vector<std::string> libraries;
  if (needsMath)
    libraries.push_back(mathLibrary.str());
  if (needsC)
    for (const char *soname : {LIBM_SO, LIBC_SO})
      libraries.push_back(pathOfLoadedLibrary(soname));
  return libraries;
}

/// Returns lld's complaints if it fails.
std::optional<std::string> runLld(llvm::ArrayRef<const char *> arguments) {
  static std::mutex mutex;
  static bool usable = true;
  std::lock_guard lock(mutex);
  if (!usable)
    return "the linker crashed earlier in this process";
  std::string log;
  llvm::raw_string_ostream stream(log);
  // This keeps a fatal error from ending the process. It also takes over the
  // signal handlers, so it is on no longer than needed.
  llvm::CrashRecoveryContext::Enable();
  lld::Result result =
      lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}});
  llvm::CrashRecoveryContext::Disable();
  usable = result.canRunAgain;
  return result.retCode ? std::optional(log) : std::nullopt;
}

/// Links the files at `inputs` as a shared object, and returns its bytes.
std::string linkFiles(llvm::ArrayRef<const char *> options,
                      llvm::ArrayRef<std::string> inputs) {
  // Beside a regular output file, even a memfd, lld creates a temporary one.
  int ends[2] = {-1, -1};
  int status = pipe2(ends, O_CLOEXEC);
  Descriptor readEnd(status ? status : ends[0]), writeEnd(ends[1]);
  std::string outputPath = writeEnd.path();

  std::vector<const char *> arguments = {
      "ld.lld", "-shared", "-o", outputPath.c_str(), "--strip-all",
      "--hash-style=gnu", "--gc-sections", "--whole-archive",
      // A pool of threads would not survive a fork.
      "--threads=1",
      // Two mappings for each loaded kernel instead of four.
      "--no-rosegment", "-znorelro"};
  llvm::append_range(arguments, options);
  for (const std::string &input : inputs)
    arguments.push_back(input.c_str());

  std::string bytes;
  std::thread reader([&] { bytes = readAll(readEnd); });
  std::optional<std::string> complaints = runLld(arguments);
  writeEnd.close();
  reader.join();
  if (complaints)
    failToLink(*complaints);
  return bytes;
}

bool isForArm(llvm::StringRef object) {
  Elf64_Ehdr header{};
  std::memcpy(&header, object.data(), std::min(object.size(), sizeof header));
  return header.e_machine == EM_AARCH64;
}

/// This machine has no libraries for ARM. Empty ones with the right sonames
/// make the kernel ask for the real ones when it is loaded, and the libraries
/// here vouch for the names.
std::vector<std::string> standInsFor(const llvm::StringSet<> &names) {
  void *libm = dlopen(LIBM_SO, RTLD_LAZY);
  for (llvm::StringRef name : names.keys())
    if (!name.starts_with("Sleef_") && !dlsym(libm, name.str().c_str()))
      failToLink("undefined symbol: " + name);
  std::vector<std::string> libraries;
  for (const char *soname : {"libsleef.so.3", LIBM_SO, LIBC_SO})
    libraries.push_back(linkFiles({"-maarch64linux", "-soname", soname},
                                  std::string("/dev/null")));
  return libraries;
}

/// A large graph has more objects than a process may have open files.
std::unique_ptr<llvm::MemoryBuffer>
archiveOf(llvm::ArrayRef<std::string> objects) {
  std::vector<llvm::NewArchiveMember> members;
  for (const std::string &object : objects)
    members.emplace_back(llvm::MemoryBufferRef(object, "kernel.o"));
  return llvm::cantFail(llvm::writeArchiveToBuffer(
      members, llvm::SymtabWritingMode::NoSymtab, llvm::object::Archive::K_GNU,
      /*Deterministic=*/true, /*Thin=*/false));
}

} // namespace

std::string linkSharedObject(llvm::ArrayRef<std::string> objects,
                             llvm::StringRef routines,
                             llvm::StringRef mathLibrary) {
  std::list<Descriptor> files;
  std::vector<std::string> inputs;
  auto addObject = [&](llvm::StringRef bytes) {
    writeAll(files.emplace_back(memfd_create("kernel.o", MFD_CLOEXEC)), bytes);
    inputs.push_back(files.back().path());
  };
  addObject(archiveOf(objects)->getBuffer());
  llvm::StringSet<> needed, defined;
  for (const std::string &object : objects) {
    Symbols symbols = symbolsOf(object);
    llvm::set_union(needed, symbols.undefined);
    llvm::set_union(defined, symbols.defined);
  }
  auto supply = [&](const llvm::StringSet<> &names) {
    return llvm::count_if(
        names.keys(), [&](llvm::StringRef name) { return needed.erase(name); });
  };
  supply(defined);
  if (supply(symbolsOf(routines).defined))
    addObject(routines);
  if (!objects.empty() && isForArm(objects.front())) {
    llvm::for_each(standInsFor(needed), addObject);
    return linkFiles({}, inputs);
  }
  llvm::append_range(inputs, librariesFor(needed, mathLibrary));
  return linkFiles({"--no-undefined", "--as-needed"}, inputs);
}

} // namespace mlarr
