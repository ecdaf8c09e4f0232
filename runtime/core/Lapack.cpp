#include "runtime/core/Lapack.h"

#include "dialect/rules/Error.h"

#include <atomic>
#include <dlfcn.h>

namespace mlarr {
namespace {

// Loading twice does no harm, so no lock is taken that a fork could inherit.
std::atomic<const std::string *> lapackFolder;
std::atomic<void *> lapackHandle;

template <typename Argument>
void configure(void *handle, const char *setter, Argument value) {
  if (void *address = dlsym(handle, setter))
    reinterpret_cast<void (*)(Argument)>(address)(value);
}

void *load(const std::string &wanted) {
  const std::string *folder = lapackFolder;
  std::string path = (folder ? *folder + "/" : "") + "libscipy_openblas64_.so";
  void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    throw Error(ErrorKind::Runtime,
                "the routine '" + wanted +
                    "' needs LAPACK; install the Python package "
                    "scipy-openblas64 (" +
                    dlerror() + ")");
  // Kernels share a batch among the runtime's threads. OpenBLAS's own would
  // compete with those, and make results depend on their number.
  configure(handle, "scipy_openblas_set_num_threads64_", 1);
  // The default handler prints. The caller learns of the error through INFO.
  configure(
      handle, "scipy_openblas_set_xerbla64_",
      +[](const char *, const int64_t *, size_t) {});
  return handle;
}

} // namespace

void setLapackFolder(std::string folder) {
  // Never freed, since another thread may be reading it.
  lapackFolder = new std::string(std::move(folder));
}

void *findLapackRoutine(const std::string &name) {
  if (!lapackHandle)
    lapackHandle = load(name);
  return dlsym(lapackHandle, ("scipy_" + name + "_64_").c_str());
}

} // namespace mlarr
