#pragma once

#include <pthread.h>
#include <trefoil/status.h>

#include <condition_variable>
#include <functional>
#include <mutex>

namespace trefoil::graph {

/// A thread that calls one function each time it is started. It is created by the first start, and then kept.
class BackgroundRun {
 public:
  explicit BackgroundRun(std::function<Status()> run) : run_(std::move(run)) {}
  BackgroundRun(const BackgroundRun&) = delete;
  BackgroundRun& operator=(const BackgroundRun&) = delete;
  /// Lets a call that was started finish.
  ~BackgroundRun();

  /// From `start` until `wait` returns, even if the call has ended. Like those two, it is for the owner's thread.
  bool is_started() const { return is_started_; }
  Status start();
  /// Gives the status of the call.
  Status wait();

 private:
  void serve();

  std::function<Status()> run_;
  pthread_t thread_{};
  bool has_thread_ = false;
  bool is_started_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_work_ = false;
  bool is_stopping_ = false;
  Status outcome_;
};

}  // namespace trefoil::graph
