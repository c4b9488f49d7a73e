#include "graph/background_run.h"

#include <system_error>

#include "core/error.h"

namespace trefoil::graph {

BackgroundRun::~BackgroundRun() {
  if (!has_thread_) return;
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  pthread_join(thread_, nullptr);
}

// With pthreads, since std::thread can report a failure only by throwing.
Status BackgroundRun::start() {
  const auto main = [](void* self) -> void* {
    static_cast<BackgroundRun*>(self)->serve();
    return nullptr;
  };
  if (const int error = has_thread_ ? 0 : pthread_create(&thread_, nullptr, main, this); error != 0) {
    return failure(StatusCode::OutOfMemory, "cannot start a thread", std::generic_category().message(error));
  }
  has_thread_ = is_started_ = true;
  {
    const std::lock_guard lock(mutex_);
    has_work_ = true;
  }
  changed_.notify_all();
  return {};
}

Status BackgroundRun::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !has_work_; });
  is_started_ = false;
  return std::move(outcome_);
}

void BackgroundRun::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return has_work_ || is_stopping_; });
    if (!has_work_) return;
    lock.unlock();
    Status outcome = run_();
    lock.lock();
    outcome_ = std::move(outcome);
    has_work_ = false;
    changed_.notify_all();
  }
}

}  // namespace trefoil::graph
