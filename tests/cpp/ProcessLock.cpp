#include "runtime/artifact/State.h"
#include "tests/cpp/Check.h"

#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace mlarr;
using namespace mlarr::test;

int main() {
  ProcessLock lock;
  int64_t count = 0;
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 4; ++thread)
      threads.emplace_back([&] {
        for (int step = 0; step < 2000; ++step) {
          std::lock_guard held(lock);
          int64_t seen = count;
          if (step % 100 == 0)
            std::this_thread::yield();
          count = seen + 1;
        }
      });
  }
  check(count == 8000);

  // The child of a fork takes a lock that its parent holds.
  std::lock_guard held(lock);
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    lock.lock();
    _exit(0);
  }
  int status = -1;
  check(waitpid(child, &status, 0) == child && status == 0);
}
