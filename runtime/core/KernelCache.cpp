#include "runtime/core/KernelCache.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Checksum.h"
#include "runtime/core/Counters.h"
#include "runtime/core/Environment.h"
#include "runtime/core/File.h"

#include <algorithm>
#include <ctime>
#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <memory>
#include <pwd.h>
#include <random>
#include <unistd.h>
#include <vector>

namespace mlarr {
namespace {

constexpr std::string_view kEntrySuffix = ".mlarr-kernel";
constexpr std::string_view kDraftSuffix = ".mlarr-draft";
constexpr const char *kLedgerName = ".mlarr-ledger";
constexpr int64_t kDefaultCacheLimit = 512 << 20;
constexpr int64_t kLargestEntry = 256 << 20;
constexpr int64_t kDiskBlock = 4 << 10;
constexpr time_t kHour = 3600;

/// Follows no planted link and waits on no planted pipe.
constexpr int kOpenFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

bool isDigest(std::string_view text) {
  return !text.empty() && text.size() <= 128 &&
         text.find_first_not_of("0123456789abcdefABCDEF") == text.npos;
}

bool isDigestWith(std::string_view suffix, std::string_view name) {
  return name.ends_with(suffix) &&
         isDigest(name.substr(0, name.size() - suffix.size()));
}

std::string entryName(std::string_view key) {
  if (!isDigest(key))
    throw Error(ErrorKind::Value,
                "a kernel cache key must be a hexadecimal digest, got '" +
                    std::string(key) + "'");
  return std::string(key).append(kEntrySuffix);
}

/// An entry is this line and then the shared object.
std::string entryHeader(std::string_view key, std::string_view bytes) {
  return "mlarr kernel " + std::string(key) + " " +
         std::to_string(bytes.size()) + " " + std::to_string(crc32(bytes)) +
         "\n";
}

/// Many systems give each user a group of their own, and a umask that lets it
/// write.
bool isOwnPrivateGroup(gid_t id) {
  passwd user, *foundUser = nullptr;
  group members, *foundGroup = nullptr;
  char userText[4096], groupText[4096];
  getpwuid_r(geteuid(), &user, userText, sizeof userText, &foundUser);
  getgrgid_r(id, &members, groupText, sizeof groupText, &foundGroup);
  return foundUser && foundGroup && user.pw_gid == id && !members.gr_mem[0] &&
         std::string_view(user.pw_name) == members.gr_name;
}

/// Entries run as native code, so no other user but root may have had a say.
bool isTrusted(const std::optional<struct stat> &status) {
  return status && (status->st_uid == geteuid() || status->st_uid == 0) &&
         !(status->st_mode & S_IWOTH) &&
         (!(status->st_mode & S_IWGRP) || isOwnPrivateGroup(status->st_gid));
}

File openTrustedFolder(const std::string &path) {
  File folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return isTrusted(folder.status()) ? std::move(folder) : File();
}

void makeFolders(const std::string &path) {
  if (mkdir(path.c_str(), 0700) == 0 || errno != ENOENT)
    return;
  size_t slash = path.rfind('/');
  if (slash == path.npos || slash == 0)
    return;
  makeFolders(path.substr(0, slash));
  mkdir(path.c_str(), 0700);
}

int64_t blocksOf(int64_t bytes) { return (bytes - 1) / kDiskBlock + 1; }

/// Deletes abandoned drafts, and the least recently used entries beyond
/// `blocks`.
void evictDownTo(const File &folder, int64_t blocks) {
  struct Entry {
    std::pair<time_t, long> lastUse;
    int64_t blocks;
    std::string name;
  };
  auto close = [](DIR *stream) { closedir(stream); };
  int at = folder.descriptor();
  std::unique_ptr<DIR, decltype(close)> listing(
      fdopendir(openat(at, ".", O_RDONLY | O_CLOEXEC)), close);
  if (!listing)
    return;
  std::vector<Entry> entries;
  while (const dirent *item = readdir(listing.get())) {
    struct stat status;
    if (fstatat(at, item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode))
      continue;
    if (isDigestWith(kEntrySuffix, item->d_name))
      entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                         blocksOf(status.st_size),
                         item->d_name});
    else if (isDigestWith(kDraftSuffix, item->d_name) &&
             status.st_mtime < std::time(nullptr) - kHour)
      unlinkat(at, item->d_name, 0);
  }
  std::ranges::sort(entries, std::greater(), &Entry::lastUse);
  for (const Entry &entry : entries)
    if ((blocks -= entry.blocks) < 0)
      unlinkat(at, entry.name.c_str(), 0);
}

/// Every writer appends a byte per block to a ledger. Whoever finds an eighth
/// of the limit there makes room for the next eighth, so that short processes
/// keep the bound without each listing the folder.
void accountFor(const File &folder, int64_t bytes, int64_t limit) {
  int64_t limitBlocks = limit / kDiskBlock, slack = limitBlocks / 8;
  File ledger(openat(folder.descriptor(), kLedgerName,
                     O_WRONLY | O_APPEND | O_CREAT | kOpenFlags, 0600));
  if (ledger.write(std::string(blocksOf(bytes), '.')) &&
      lseek(ledger.descriptor(), 0, SEEK_CUR) <= slack)
    return;
  unlinkat(folder.descriptor(), kLedgerName, 0);
  evictDownTo(folder, limitBlocks - slack);
}

std::string draftName() {
  std::random_device random;
  return (std::to_string(random()) + std::to_string(random()))
      .append(kDraftSuffix);
}

} // namespace

std::string cacheDirectory() {
  if (auto chosen = textSetting("MLARR_CACHE_DIR"))
    return *chosen;
  // The XDG specification says to ignore a relative path.
  if (auto base = textSetting("XDG_CACHE_HOME"); base && base->starts_with('/'))
    return *base + "/mlarr/kernels";
  if (auto home = textSetting("HOME"))
    return *home + "/.cache/mlarr/kernels";
  return "";
}

std::optional<std::string> readCachedKernel(std::string_view key) {
  std::string name = entryName(key);
  File folder = openTrustedFolder(cacheDirectory());
  if (!folder)
    return std::nullopt;
  File file(openat(folder.descriptor(), name.c_str(), O_RDONLY | kOpenFlags));
  std::optional<struct stat> status = file.status();
  if (!isTrusted(status) || !S_ISREG(status->st_mode) ||
      status->st_size > kLargestEntry)
    return std::nullopt;
  std::optional<std::string> entry = file.read(status->st_size);
  if (!entry)
    return std::nullopt;
  std::string header = entry->substr(0, entry->find('\n') + 1);
  entry->erase(0, header.size());
  if (header != entryHeader(key, *entry))
    return std::nullopt;
  // Eviction goes by modification time; access times are often switched off.
  if (status->st_mtime < std::time(nullptr) - kHour)
    futimens(file.descriptor(), nullptr);
  ++counters().cacheHits;
  return entry;
}

void writeCachedKernel(std::string_view key, std::string_view bytes) {
  std::string name = entryName(key);
  std::string entry = entryHeader(key, bytes).append(bytes);
  int64_t limit = megabyteSetting("MLARR_CACHE_LIMIT_MB", kDefaultCacheLimit);
  if (std::ssize(entry) > std::min(limit, kLargestEntry))
    return;
  std::string path = cacheDirectory();
  makeFolders(path);
  File folder = openTrustedFolder(path);
  if (!folder)
    return;
  int at = folder.descriptor();
  std::string draft = draftName();
  File file(openat(at, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | kOpenFlags,
                   0644));
  if (!file)
    return;
  // No fsync: an entry that a power cut tears fails its checksum.
  if (file.write(entry) && renameat(at, draft.c_str(), at, name.c_str()) == 0)
    accountFor(folder, entry.size(), limit);
  else
    unlinkat(at, draft.c_str(), 0);
}

} // namespace mlarr
