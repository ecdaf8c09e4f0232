#include "runtime/artifact/ArtifactFile.h"

#include "runtime/core/Allocator.h"
#include "runtime/core/Checksum.h"
#include "runtime/core/File.h"
#include "runtime/core/ThreadPool.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <cstddef>
#include <cstring>
#include <fcntl.h>
#include <random>
#include <sys/mman.h>
#include <system_error>
#include <unistd.h>
#include <vector>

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

/// One system call, in place of a fault for every few pages. Where the kernel
/// lacks it, the faults do the work.
void mapAtOnce(std::string_view bytes) {
  constexpr int kPopulateRead = 22;
  size_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<char *>(bytes.data()) - lead, bytes.size() + lead,
          kPopulateRead);
}

/// Reading the weights once is most of the time that a load takes, so all
/// threads share it.
uint32_t checksumOf(std::string_view bytes) {
  constexpr int64_t kPiece = 2 << 20;
  if (std::ssize(bytes) <= kPiece)
    return crc32(bytes);
  std::atomic<uint32_t> checksum = 0;
  parallelFor(bytes.size(), kPiece, [&](int64_t begin, int64_t end) {
    std::string_view piece = bytes.substr(begin, end - begin);
    mapAtOnce(piece);
    checksum ^= crc32Share(crc32(piece), bytes.size() - end);
  });
  return checksum;
}

void verify(std::string_view bytes, uint32_t checksum,
            const std::string &part) {
  if (checksumOf(bytes) != checksum)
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

/// Writes a draft beside the file that `path` leads to, and renames it.
void replaceFile(std::string path, std::span<const std::string_view> pieces) {
  if (char resolved[PATH_MAX]; realpath(path.c_str(), resolved))
    path = resolved;
  struct stat old;
  bool exists = stat(path.c_str(), &old) == 0;
  if (exists && S_ISDIR(old.st_mode))
    throw FileError(EISDIR);
  if (exists && !S_ISREG(old.st_mode))
    reject("it is not a regular file");
  std::random_device random;
  std::string draft = path.substr(0, path.rfind('/') + 1) + ".mlarr-" +
                      std::to_string(random()) + ".draft";
  File file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file)
    throw FileError(errno);
  auto write = [&](std::string_view piece) { return file.write(piece); };
  if ((!exists || fchmod(file.descriptor(), old.st_mode & 07777) == 0) &&
      std::ranges::all_of(pieces, write) && fsync(file.descriptor()) == 0 &&
      rename(draft.c_str(), path.c_str()) == 0)
    return;
  int number = errno;
  unlink(draft.c_str());
  throw FileError(number);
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

void ArtifactFile::saveAs(const std::string &path,
                          std::span<const Patch> patches) const {
  Header header;
  std::memcpy(&header, mapping.get(), sizeof header);
  std::string_view headerBytes(reinterpret_cast<char *>(&header),
                               sizeof header);
  std::vector<std::string_view> pieces = {headerBytes, manifestBytes};
  header.dataChecksum = 0;
  auto append = [&](std::string_view piece) {
    header.dataChecksum = crc32(piece, header.dataChecksum);
    pieces.push_back(piece);
  };
  const char *next = dataBytes.data();
  for (const auto &[part, contents] : patches) {
    append({next, part.data()});
    append({static_cast<const char *>(contents), part.size()});
    next = part.data() + part.size();
  }
  append({next, dataBytes.data() + dataBytes.size()});
  header.headerChecksum =
      crc32(headerBytes.substr(0, offsetof(Header, headerChecksum)));
  replaceFile(path, pieces);
}

} // namespace mlarr
