#include "runtime/core/Library.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Environment.h"
#include "runtime/core/File.h"

#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace mlarr {
namespace {

/// dlopen maps segments without looking at the file's size, and a missing page
/// would end the process with SIGBUS.
bool isWholeElfFile(std::string_view bytes) {
  auto holds = [&](uint64_t offset, uint64_t size) {
    return offset <= bytes.size() && size <= bytes.size() - offset;
  };
  Elf64_Ehdr header;
  if (!holds(0, sizeof header) || !bytes.starts_with(ELFMAG))
    return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  if (!holds(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)))
    return false;
  for (int index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment;
    std::memcpy(&segment, &bytes[header.e_phoff + index * sizeof segment],
                sizeof segment);
    if (!holds(segment.p_offset, segment.p_filesz))
      return false;
  }
  return true;
}

/// glibc returns the library that it already loaded under a path, whatever the
/// path names now, and descriptor numbers repeat. A mapped file's inode number
/// does not, so its bits are spelled into the path as "/" and "/.".
std::string uniquePath(std::string folder, const std::string &name,
                       ino_t inode) {
  for (; inode != 0; inode >>= 1)
    folder += inode & 1 ? "/." : "/";
  return folder + "/" + name;
}

struct Attempt {
  void *handle = nullptr;
  std::string problem;
};

/// Fills `file`, which is called `name` in `folder`, and loads it.
Attempt loadThrough(const File &file, const std::string &folder,
                    const std::string &name, std::string_view bytes) {
  std::optional<struct stat> status = file.status();
  if (!status || !file.write(bytes))
    return {nullptr, systemErrorText()};
  std::string path = uniquePath(folder, name, status->st_ino);
  if (void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL))
    return {handle, ""};
  std::string problem = dlerror();
  if (problem.starts_with(path + ": "))
    problem.erase(0, path.size() + 2);
  return {nullptr, problem};
}

Attempt loadFromMemory(std::string_view bytes) {
  // A debugger would take "/proc/self" for itself and read its own descriptor.
  char process[32] = {};
  if (readlink("/proc/self", process, sizeof process - 1) < 0)
    return {nullptr, "/proc is not mounted"};
  std::string folder = "/proc/" + std::string(process) + "/fd";
  File file(memfd_create("mlarr-kernel", MFD_CLOEXEC));
  return loadThrough(file, folder, std::to_string(file.descriptor()), bytes);
}

Attempt loadFromTemporaryFile(std::string_view bytes) {
  std::string folder = textSetting("TMPDIR").value_or("/tmp");
  std::string path = folder + "/mlarr-kernel-XXXXXX";
  File file(mkostemp(path.data(), O_CLOEXEC));
  Attempt attempt =
      loadThrough(file, folder, path.substr(folder.size() + 1), bytes);
  if (file)
    unlink(path.c_str());
  return attempt;
}

} // namespace

std::shared_ptr<Library> Library::load(std::string_view sharedObjectBytes) {
  std::string prefix = "cannot load compiled code: ";
  if (!isWholeElfFile(sharedObjectBytes))
    throw Error(ErrorKind::Runtime, prefix + "not a whole shared object");
  Attempt first = loadFromMemory(sharedObjectBytes);
  Attempt last =
      first.handle ? first : loadFromTemporaryFile(sharedObjectBytes);
  if (last.handle)
    return std::shared_ptr<Library>(new Library(last.handle));
  if (last.problem != first.problem)
    first.problem += "; from a temporary file: " + last.problem;
  throw Error(ErrorKind::Runtime, prefix + first.problem);
}

Library::~Library() { dlclose(handle); }

MlarrKernel Library::find(std::string_view function) const {
  std::string symbol = "mlarr_" + std::string(function);
  return reinterpret_cast<MlarrKernel>(dlsym(handle, symbol.c_str()));
}

} // namespace mlarr
