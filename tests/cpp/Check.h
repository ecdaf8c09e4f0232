// What the C++ tests share. A failed check ends the program.
#pragma once

#include "dialect/rules/Error.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <source_location>
#include <sstream>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace mlarr::test {

namespace fs = std::filesystem;
using Location = std::source_location;

inline void check(bool passed, const std::string &detail = "",
                  Location where = Location::current()) {
  if (passed)
    return;
  std::fprintf(stderr, "%s:%u: check failed %s\n", where.file_name(),
               where.line(), detail.c_str());
  std::_Exit(1);
}

void checkThrows(ErrorKind kind, std::string_view fragment, auto action,
                 Location where = Location::current()) {
  try {
    action();
  } catch (const Error &error) {
    std::string message = error.what();
    return check(error.kind == kind && message.find(fragment) != message.npos,
                 "with: " + message, where);
  }
  check(false, "because nothing was thrown", where);
}

/// Runs `action` in a forked child, which must exit normally and not hang.
void inChild(auto action, Location where = Location::current()) {
  pid_t child = fork();
  if (child == 0) {
    alarm(120);
    action();
    std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  check(status == 0, "with status " + std::to_string(status), where);
}

/// Runs `action(index)` on `count` threads at once.
void onThreads(int count, auto action) {
  std::vector<std::jthread> threads;
  for (int index = 0; index < count; ++index)
    threads.emplace_back(action, index);
}

struct TemporaryFolder {
  TemporaryFolder() {
    std::string name = fs::temp_directory_path() / "mlarr-test-XXXXXX";
    check(mkdtemp(name.data()));
    path = name;
  }
  ~TemporaryFolder() { fs::remove_all(path); }

  fs::path path;
};

inline std::string readFile(const fs::path &path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

inline void writeFile(const fs::path &path, std::string_view bytes) {
  fs::create_directories(path.parent_path());
  std::ofstream(path) << bytes;
}

inline int64_t countFiles(const fs::path &folder) {
  return std::distance(fs::directory_iterator(folder), {});
}

} // namespace mlarr::test
