#include "runtime/core/Library.h"
#include "runtime/core/Launch.h"
#include "tests/cpp/Check.h"

#include <sys/prctl.h>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

using namespace mlarr;
using namespace mlarr::test;

static std::string compile(const std::string &source) {
  TemporaryFolder folder;
  writeFile(folder.path / "kernel.c", source);
  inChild([&] {
    fs::current_path(folder.path);
    execlp("g++", "g++", "-xc", "-shared", "-fPIC", "-nostdlib", "kernel.c",
           nullptr);
    check(false, "because g++ is missing");
  });
  return readFile(folder.path / "a.out");
}

/// A library whose function `f` stores `answer` in its first size.
static std::string answering(int answer) {
  return compile("void mlarr_f(void *s, void *t, long *sizes) { *sizes = " +
                 std::to_string(answer) + "; }");
}

static int64_t answerOf(const Library &library) {
  int64_t answer = -1;
  std::vector<Result> results;
  launch(library.find("f"), nullptr, &answer, results);
  return answer;
}

static bool isMapped(std::string_view name) {
  return readFile("/proc/self/maps").find(name) != std::string::npos;
}

static void keepsLibrariesApart(const std::vector<std::string> &objects) {
  std::vector<std::shared_ptr<Library>> libraries;
  for (int index = 0; index < 50; ++index)
    libraries.push_back(Library::load(objects[index % 2]));
  for (int index = 0; index < 50; ++index)
    check(answerOf(*libraries[index]) == index % 2);
  check(!libraries[0]->find("g") && isMapped("mlarr-kernel"));
}

static void refusesBadObjects(const std::string &good) {
  for (std::string bad : {std::string(), std::string(999, 'x'),
                          good.substr(0, 100), good.substr(0, 2000)})
    checkThrows(ErrorKind::Runtime, "not a whole shared object",
                [&] { Library::load(bad); });
  checkThrows(ErrorKind::Runtime, "undefined symbol: absent", [] {
    Library::load(compile("void absent(); void mlarr_f() { absent(); }"));
  });
}

/// Makes this process act as on a system without memfd_create.
static void disableMemoryFiles() {
  sock_filter program[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  sock_fprog filter{std::size(program), program};
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void fallsBackToTemporaryFiles(const std::vector<std::string> &objects) {
  TemporaryFolder folder;
  setenv("TMPDIR", folder.path.c_str(), 1);
  disableMemoryFiles();
  keepsLibrariesApart(objects);
  check(countFiles(folder.path) == 0);
  setenv("TMPDIR", (folder.path / "missing").c_str(), 1);
  checkThrows(ErrorKind::Runtime, "temporary file: No such file",
              [&] { Library::load(objects[0]); });
}

int main() {
  std::vector<std::string> objects = {answering(0), answering(1)};
  int64_t descriptors = countFiles("/proc/self/fd");
  {
    std::shared_ptr<Library> library = Library::load(objects[0]);
    check(countFiles("/proc/self/fd") == descriptors);
  }
  onThreads(4, [&](int) { keepsLibrariesApart(objects); });
  refusesBadObjects(objects[0]);
  check(!isMapped("mlarr-kernel"));
  check(countFiles("/proc/self/fd") == descriptors);
  inChild([&] { fallsBackToTemporaryFiles(objects); });
}
