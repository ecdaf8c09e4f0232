#include "runtime/artifact/ArtifactFile.h"

#include "runtime/core/Allocator.h"
#include "runtime/core/Checksum.h"
#include "runtime/core/File.h"

#include <bit>
#include <cstddef>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <system_error>

namespace mlarr {
namespace {

constexpr std::string_view kMagic = "\x89MLARR\r\n";
constexpr uint32_t kFormatVersion = 1;
constexpr uint64_t kLargestManifest = 16 << 20;

struct Header {
  char magic[8];
  uint32_t version;
  uint32_t manifestChecksum;
  uint64_t manifestSize;
  uint64_t dataSize;
  uint32_t dataChecksum;
  uint32_t headerChecksum;
};
static_assert(sizeof(Header) == 40);
static_assert(std::endian::native == std::endian::little);

[[noreturn]] void reject(const std::string &reason) {
  throw Error(ErrorKind::Value, reason);
}

void verify(std::string_view bytes, uint32_t checksum,
            const std::string &part) {
  if (crc32(bytes) != checksum)
    reject("the file is damaged: the checksum of its " + part + " is wrong");
}

/// `start` is the file's first bytes, up to the size of a header.
Header parseHeader(std::string_view start, uint64_t fileSize) {
  if (start.empty())
    reject("the file is empty");
  if (!kMagic.starts_with(start.substr(0, kMagic.size())))
    reject("the file is not an mlarr artifact");
  if (start.size() < sizeof(Header))
    reject("the file is truncated: it ends inside its header");
  Header header;
  std::memcpy(&header, start.data(), sizeof header);
  // Before the checksum, which another version may keep elsewhere.
  if (header.version > kFormatVersion)
    reject("the file has format version " + std::to_string(header.version) +
           ", but this runtime reads up to version " +
           std::to_string(kFormatVersion) + "; upgrade mlarr-runtime");
  verify(start.substr(0, offsetof(Header, headerChecksum)),
         header.headerChecksum, "header");

  uint64_t dataStart = sizeof header + header.manifestSize, expectedSize = 0;
  if (header.version == 0 || header.manifestSize > kLargestManifest ||
      dataStart % kAlignment != 0 ||
      __builtin_add_overflow(dataStart, header.dataSize, &expectedSize))
    reject("the file is damaged: its header is malformed");
  if (fileSize != expectedSize)
    reject(std::string("the file is ") +
           (fileSize < expectedSize ? "truncated" : "damaged") + ": it has " +
           std::to_string(fileSize) + " bytes instead of " +
           std::to_string(expectedSize));
  return header;
}

} // namespace

FileError::FileError(int number)
    : Error(ErrorKind::Runtime, std::generic_category().message(number)),
      number(number) {}

ArtifactFile::ArtifactFile(const std::string &path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  File file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::optional<struct stat> status = file.status();
  if (!status)
    throw FileError(errno);
  if (S_ISDIR(status->st_mode))
    throw FileError(EISDIR);
  if (!S_ISREG(status->st_mode))
    reject("it is not a regular file, so it cannot be mapped");
  size_t size = status->st_size;
  std::optional<std::string> start = file.read(std::min(size, sizeof(Header)));
  if (!start)
    throw FileError(EIO);
  Header header = parseHeader(*start, size);

  void *address =
      mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (address == MAP_FAILED)
    throw FileError(errno);
  mapping.reset(address, [size](void *mapped) { munmap(mapped, size); });
  std::string_view bytes(static_cast<const char *>(address), size);
  manifestBytes = bytes.substr(sizeof header, header.manifestSize);
  dataBytes = bytes.substr(sizeof header + header.manifestSize);
  verify(manifestBytes, header.manifestChecksum, "manifest");
  verify(dataBytes, header.dataChecksum, "code and weights");
}

} // namespace mlarr
