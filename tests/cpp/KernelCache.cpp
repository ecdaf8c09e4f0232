#include "runtime/core/KernelCache.h"
#include "runtime/core/Counters.h"
#include "tests/cpp/Check.h"

#include <csignal>
#include <sys/resource.h>
#include <sys/stat.h>

using namespace mlarr;
using namespace mlarr::test;
using namespace std::literals;

const std::string kCode = "\x7f\0code\nmore"s;

struct Cache : TemporaryFolder {
  Cache() { setenv("MLARR_CACHE_DIR", path.c_str(), 1); }

  fs::path entry(const std::string &key) const {
    return path / (key + ".mlarr-kernel");
  }
};

static void backdate(const fs::path &path) {
  fs::last_write_time(path, fs::file_time_type::clock::now() - 48h);
}

static void findsItsFolder() {
  TemporaryFolder home;
  unsetenv("MLARR_CACHE_DIR");
  setenv("HOME", home.path.c_str(), 1);
  setenv("XDG_CACHE_HOME", "/elsewhere", 1);
  check(cacheDirectory() == "/elsewhere/mlarr/kernels");
  setenv("XDG_CACHE_HOME", "relative", 1);
  check(cacheDirectory() == home.path / ".cache/mlarr/kernels");
  check(!readCachedKernel("ab") && counters().cacheHits == 0);
  writeCachedKernel("ab", kCode);
  check(readCachedKernel("ab") == kCode && counters().cacheHits == 1);
  checkThrows(ErrorKind::Value, "../ab", [] { readCachedKernel("../ab"); });
}

static void damageIsAMiss() {
  Cache cache;
  writeCachedKernel("ab", kCode);
  std::string whole = readFile(cache.entry("ab"));
  for (size_t position = 0; position < whole.size(); ++position) {
    std::string altered = whole;
    altered[position] ^= 1;
    for (auto damaged : {altered, whole.substr(0, position), whole + "x"}) {
      writeFile(cache.entry("ab"), damaged);
      check(!readCachedKernel("ab"));
    }
  }
  writeCachedKernel("ab", kCode);
  check(readCachedKernel("ab") == kCode);
  fs::rename(cache.entry("ab"), cache.entry("cd"));
  check(!readCachedKernel("cd"));

  check(mkfifo(cache.entry("ab").c_str(), 0600) == 0);
  check(!readCachedKernel("ab"));
  writeCachedKernel("ab", kCode);
  check(readCachedKernel("ab") == kCode);
}

static void distrustsWhatOthersCouldWrite() {
  Cache cache;
  writeCachedKernel("ab", kCode);
  for (const fs::path &path : {cache.entry("ab"), cache.path}) {
    check(chmod(path.c_str(), 0707) == 0 && !readCachedKernel("ab"));
    check(chmod(path.c_str(), 0700) == 0 && readCachedKernel("ab"));
    // Only root can give a file away.
    if (geteuid() == 0 && chown(path.c_str(), 12345, 12345) == 0) {
      check(!readCachedKernel("ab"));
      check(chown(path.c_str(), 0, 12345) == 0 && readCachedKernel("ab"));
      check(chmod(path.c_str(), 0770) == 0 && !readCachedKernel("ab"));
      check(chmod(path.c_str(), 0700) == 0);
    }
  }
  check(chmod(cache.path.c_str(), 0777) == 0);
  writeCachedKernel("cd", kCode);
  check(!fs::exists(cache.entry("cd")));
}

static void unusableFoldersOnlyMiss() {
  Cache cache;
  writeFile(cache.path / "file", "mine");
  for (fs::path path : {cache.path / "file", cache.path / "file/below"}) {
    setenv("MLARR_CACHE_DIR", path.c_str(), 1);
    writeCachedKernel("ab", kCode);
    check(!readCachedKernel("ab"));
  }
  check(readFile(cache.path / "file") == "mine");
}

static void aFullDiskLeavesNoDraft() {
  Cache cache;
  inChild([] {
    std::signal(SIGXFSZ, SIG_IGN);
    rlimit limit{1000, 1000};
    check(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    writeCachedKernel("ab", std::string(5000, 'x'));
  });
  check(countFiles(cache.path) == 0);
}

static void readersSeeWholeEntries() {
  Cache cache;
  onThreads(6, [](int writer) {
    for (int round = 0; round < 50; ++round) {
      writeCachedKernel("ab", std::string(20000 + writer, 'a' + writer));
      std::string bytes = readCachedKernel("ab").value_or("-");
      check(bytes == std::string(20000 + bytes[0] - 'a', bytes[0]));
    }
  });
}

static void evictsOnlyItsOwnOldestFiles() {
  Cache cache;
  setenv("MLARR_CACHE_LIMIT_MB", "1", 1);
  std::vector<std::string> foreign = {"notes.txt", "ab", "x.mlarr-kernel",
                                      "ab.mlarr-kernel.bak"};
  for (const std::string &name : foreign) {
    writeFile(cache.path / name, "mine");
    backdate(cache.path / name);
  }
  writeFile(cache.path / "11.mlarr-draft", "abandoned");
  backdate(cache.path / "11.mlarr-draft");
  writeFile(cache.path / "22.mlarr-draft", "being written");

  std::string code(30000, 'x');
  writeCachedKernel("feed", code);
  for (int index = 0; index < 100; ++index) {
    backdate(cache.entry("feed"));
    check(readCachedKernel("feed") == code, "for an entry in use");
    writeCachedKernel(std::to_string(index), code);
    backdate(cache.entry(std::to_string(index)));
    uintmax_t total = 0;
    for (const auto &file : fs::directory_iterator(cache.path))
      total += file.file_size();
    check(total <= 1 << 20);
  }
  check(readCachedKernel("98") && !readCachedKernel("0"));
  for (const std::string &name : foreign)
    check(fs::exists(cache.path / name), name);
  check(!fs::exists(cache.path / "11.mlarr-draft"));
  check(fs::exists(cache.path / "22.mlarr-draft"));

  setenv("MLARR_CACHE_LIMIT_MB", "1G", 1);
  checkThrows(ErrorKind::Value, "MLARR_CACHE_LIMIT_MB",
              [] { writeCachedKernel("ab", kCode); });
}

int main() {
  unsetenv("MLARR_CACHE_LIMIT_MB");
  findsItsFolder();
  damageIsAMiss();
  distrustsWhatOthersCouldWrite();
  unusableFoldersOnlyMiss();
  aFullDiskLeavesNoDraft();
  readersSeeWholeEntries();
  evictsOnlyItsOwnOldestFiles();
}
