#include "cpu/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <system_error>
#include <vector>

#include "core/error.h"
#include "cpu/cores.h"

namespace trefoil::cpu {
namespace {

constexpr int kMaxWorkers = 1024;
constexpr std::size_t kCacheLine = 64;

/// Spins for long enough to bridge the gap between two layers, and not the one between two frames.
/// Returns whether the condition came true.
template <class Condition>
bool spin_until(Condition condition) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kPatience = std::chrono::microseconds(200);
  constexpr int kPollsPerClockReading = 64;
  if (condition()) return true;
  const Clock::time_point deadline = Clock::now() + kPatience;
  do {
    for (int poll = 0; poll < kPollsPerClockReading; ++poll) {
      if (condition()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
      asm volatile("yield");
#endif
    }
  } while (Clock::now() < deadline);
  return false;
}

// The pool uses work stealing, so slow cores do less of the work, and nobody waits for a thread that has not woken up.
// Each worker starts with a contiguous range of the items, so that it tends to read what it wrote in the layer before.
// When that is done, it steals items from the far end of the other workers' ranges.
class ThreadPool final : public Scheduler {
 public:
  explicit ThreadPool(int workers) : workers_(workers) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  ~ThreadPool() override {
    // The child of a fork has the pool's memory but none of its threads. There the caller steals all of a job's items.
    if (getpid() != process_) return;
    state_ = kStopped;
    wake_sleepers();
    for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
  }

  // With pthreads, since std::thread can report a failure only by throwing.
  Status start() {
    const auto main = [](void* pool) -> void* {
      static_cast<ThreadPool*>(pool)->serve();
      return nullptr;
    };
    threads_.reserve(workers_.size());  // A thread that has started must get its place.
    while (threads_.size() + 1 < workers_.size()) {
      pthread_t thread{};
      if (const int error = pthread_create(&thread, nullptr, main, this); error != 0) {
        return failure(StatusCode::OutOfMemory, "cannot start a thread", std::generic_category().message(error));
      }
      threads_.push_back(thread);
    }
    return {};
  }

  int workers() const override { return static_cast<int>(workers_.size()); }

  void run(std::size_t items, Task task, const void* closure) override {
    // A second caller has a core of its own to work on, which is better than waiting.
    if (threads_.empty() || items > UINT32_MAX || is_busy_.exchange(true, std::memory_order_acquire)) {
      for (std::size_t item = 0; item < items; ++item) task(closure, item, 0);
      return;
    }
    task_ = task;
    closure_ = closure;
    for (std::uint64_t i = 0; i < workers_.size(); ++i) {
      workers_[i].items.store(items * i / workers_.size() << 32 | items * (i + 1) / workers_.size(),
                              std::memory_order_relaxed);
    }
    state_ += kNextJob + kOpen;
    wake_sleepers();
    work(0);
    state_ -= kOpen;
    while (!spin_until([&] { return (state_ & kHelpers) == 0; })) sched_yield();
    is_busy_.store(false, std::memory_order_release);
  }

 private:
  // The state is one word, so that a helper can join exactly the job that it saw open.
  static constexpr std::uint64_t kHelpers = 0xFFFF;
  static constexpr std::uint64_t kOpen = 1 << 16;
  static constexpr std::uint64_t kStopped = 1 << 17;
  static constexpr std::uint64_t kNextJob = 1 << 18;

  struct alignas(kCacheLine) Worker {
    std::atomic<std::uint64_t> items{0};  ///< the first in the high half, and past the last in the low

    bool take(bool from_front, std::size_t& item) {
      std::uint64_t range = items.load(std::memory_order_relaxed);
      do {
        if (range >> 32 == (range & UINT32_MAX)) return false;
      } while (!items.compare_exchange_weak(range, from_front ? range + (1ULL << 32) : range - 1,
                                            std::memory_order_relaxed));
      item = static_cast<std::size_t>(from_front ? range >> 32 : (range & UINT32_MAX) - 1);
      return true;
    }
  };

  void work(int worker) {
    for (std::size_t distance = 0; distance < workers_.size(); ++distance) {
      Worker& owner = workers_[(worker + distance) % workers_.size()];
      for (std::size_t item = 0; owner.take(distance == 0, item);) task_(closure_, item, worker);
    }
  }

  // Threads sleep on a futex. A condition variable would hang the child of a fork, whose sleepers never answer.
  void wake_sleepers() {
    if (sleepers_ == 0) return;
    ++alarms_;
    syscall(SYS_futex, &alarms_, FUTEX_WAKE_PRIVATE, kMaxWorkers);
  }

  template <class Condition>
  void sleep_until(Condition condition) {
    ++sleepers_;
    // The kernel returns at once if there was an alarm since the count was read, so none is missed.
    for (std::uint32_t seen = alarms_; !condition(); seen = alarms_) {
      syscall(SYS_futex, &alarms_, FUTEX_WAIT_PRIVATE, seen, nullptr);
    }
    --sleepers_;
  }

  void serve() {
    const int worker = ++started_;
    std::uint64_t last_job = 0;
    for (;;) {
      std::uint64_t state = 0;
      const auto has_news = [&] {
        state = state_;
        return state / kNextJob != last_job || state == kStopped;
      };
      if (!spin_until(has_news)) sleep_until(has_news);
      if (state == kStopped) return;
      if ((state & kOpen) != 0) {
        if (!state_.compare_exchange_weak(state, state + 1)) continue;
        work(worker);
        --state_;
      }
      last_job = state / kNextJob;
    }
  }

  std::vector<Worker> workers_;
  std::vector<pthread_t> threads_;
  pid_t process_ = getpid();
  std::atomic<int> started_{0};
  std::atomic<bool> is_busy_{false};
  std::atomic<std::uint32_t> alarms_{0};
  std::atomic<int> sleepers_{0};

  alignas(kCacheLine) std::atomic<std::uint64_t> state_{0};
  Task task_ = nullptr;
  const void* closure_ = nullptr;
};

}  // namespace

Result<std::shared_ptr<Scheduler>> make_thread_pool(int workers) {
  if (workers < 0 || workers > kMaxWorkers) {
    return invalid("thread count out of range", "got ", workers, "; accepted: 0 to ", kMaxWorkers);
  }
  const auto pool = std::make_shared<ThreadPool>(workers > 0 ? workers : usable_cores());
  TREFOIL_TRY(pool->start());
  return std::shared_ptr<Scheduler>(pool);
}

}  // namespace trefoil::cpu
