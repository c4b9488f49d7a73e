// A signal handler may call almost nothing, so it only wakes a thread, which removes the files and ends the process.
#include "cli/temporary.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <utility>
#include <vector>

namespace trefoil::cli {
namespace {

struct Temporaries {
  std::recursive_mutex mutex;
  std::vector<const Temporary*> oldest_first;
  int blocks = 0;
  bool catches_signals = false;
};

// Never destroyed, because a signal can arrive while the process exits.
Temporaries& temporaries() {
  static auto* const all = new Temporaries;
  return *all;
}

std::atomic<int> received_signal{0};
sem_t signal_arrived;

void note_signal(int number) {
  const int earlier_error = errno;
  received_signal = number;
  sem_post(&signal_arrived);
  errno = earlier_error;
}

// Dying of the signal itself, rather than exiting, tells a shell to stop its script too.
[[noreturn]] void clean_up_and_die() {
  const std::vector<const Temporary*>& all = temporaries().oldest_first;
  std::for_each(all.rbegin(), all.rend(), [](const Temporary* temporary) { temporary->remove(); });
  std::signal(received_signal, SIG_DFL);
  std::raise(received_signal);
  _exit(128 + received_signal);
}

void* await_signal(void* /*unused*/) {
  while (received_signal == 0) sem_wait(&signal_arrived);
  temporaries().mutex.lock();
  clean_up_and_die();
}

void catch_signals() {
  sem_init(&signal_arrived, 0, 0);
  // Without the thread, a signal takes effect at the next SignalBlock.
  if (pthread_t thread{}; pthread_create(&thread, nullptr, await_signal, nullptr) == 0) pthread_detach(thread);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM}) {
    struct sigaction action {};
    // `nohup` and a shell's background jobs ask for some to be ignored.
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    action = {};
    action.sa_handler = note_signal;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
  // A write past `ulimit -f` then fails like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace

SignalBlock::SignalBlock() {
  Temporaries& all = temporaries();
  all.mutex.lock();
  if (!std::exchange(all.catches_signals, true)) catch_signals();
  if (all.blocks++ == 0 && received_signal != 0) clean_up_and_die();
}

SignalBlock::~SignalBlock() {
  if (--temporaries().blocks == 0 && received_signal != 0) clean_up_and_die();
  temporaries().mutex.unlock();
}

Temporary::Temporary(std::filesystem::path path, Removal removal) : path_(std::move(path)), removal_(removal) {
  const SignalBlock block;
  temporaries().oldest_first.push_back(this);
}

Temporary::~Temporary() {
  const SignalBlock block;
  remove();
  std::vector<const Temporary*>& all = temporaries().oldest_first;
  all.erase(std::find(all.begin(), all.end(), this));
}

void Temporary::remove() const {
  if (path_.empty()) return;
  std::error_code ignored;
  if (removal_ == Removal::WithContents) std::filesystem::remove_all(path_, ignored);
  std::filesystem::remove(path_, ignored);
}

void Temporary::keep() {
  const SignalBlock block;
  path_.clear();
}

}  // namespace trefoil::cli
