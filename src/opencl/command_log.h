// A command that ends abnormally says so only in its event: clFinish and blocking reads may still succeed. So the event
// of every command is kept until the command has ended, and then its status is read.
#pragma once

#include <array>
#include <mutex>

#include "opencl/driver.h"

namespace trefoil::opencl {

/// The commands of one in-order queue that are not known to have ended. Safe to use from many threads.
///
/// The first failure is reported from then on. The command may have been packing weights or updating a state, and
/// OpenCL promises nothing about a context after a failure, so no later result can be trusted.
class CommandLog {
 public:
  explicit CommandLog(const Driver& driver) : driver_(driver) {}
  CommandLog(const CommandLog&) = delete;
  CommandLog& operator=(const CommandLog&) = delete;
  ~CommandLog();

  /// Takes over the event, if there is one. `name` must be a literal. A full log first waits for its oldest command.
  void add(cl_event event, const char* name);
  /// Reports a failure among the commands that have ended, without waiting for the others.
  Status poll();
  /// How many commands there have ever been.
  std::uint64_t added();
  /// Waits for so many of the first commands. Other threads can add more meanwhile.
  void wait_for(std::uint64_t commands);
  /// Waits for all commands.
  void drain();
  /// A new event that ends after `marker`, the latest command, and fails if any command before it has failed.
  Result<cl_event> outcome_at(cl_event marker, cl_context context);

 private:
  struct Command {
    cl_event event;
    const char* name;
  };

  Command& command(std::size_t age) { return commands_[(oldest_ + age) % commands_.size()]; }
  /// Forgets the oldest command if it has ended, and says whether it had.
  bool retire(bool waits);
  Status status() const;

  const Driver& driver_;
  std::mutex mutex_;
  std::array<Command, 2048> commands_;  // a ring, so that a run allocates nothing
  std::size_t oldest_ = 0;
  std::size_t count_ = 0;
  std::uint64_t retired_ = 0;
  cl_int failure_ = CL_SUCCESS;
  const char* failed_name_ = nullptr;
};

}  // namespace trefoil::opencl
