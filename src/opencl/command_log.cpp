#include "opencl/command_log.h"

#include <algorithm>

#include "core/error.h"

namespace trefoil::opencl {
namespace {

// Negative for a failure, CL_COMPLETE (zero) for a success, and positive until the command ends.
cl_int execution_status(decltype(&clGetEventInfo) get_info, cl_event event) {
  cl_int status = CL_COMPLETE;
  const cl_int code = get_info(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return code != CL_SUCCESS ? code : status;
}

// A marker need not inherit the failures before it, so the app gets a user event, which the marker's callback ends.
// The callback runs on a thread of the driver, so it takes no lock and owns all that it uses.
struct Outcome {
  static void CL_CALLBACK publish(cl_event /*marker*/, cl_int status, void* data) {
    const std::unique_ptr<Outcome> outcome(static_cast<Outcome*>(data));
    for (const Owned<cl_event>& event : outcome->commands) {
      status = std::min(status, execution_status(outcome->get_info, event.get()));
    }
    outcome->set_status(outcome->user_event.get(), status);
  }

  decltype(&clGetEventInfo) get_info;
  decltype(&clSetUserEventStatus) set_status;
  Owned<cl_event> user_event;
  std::vector<Owned<cl_event>> commands{};
};

}  // namespace

CommandLog::~CommandLog() {
  for (std::size_t age = 0; age < count_; ++age) driver_.clReleaseEvent(command(age).event);
}

bool CommandLog::retire(bool waits) {
  if (count_ == 0) return false;
  const Command oldest = command(0);
  cl_int status = execution_status(driver_.clGetEventInfo, oldest.event);
  if (status > CL_COMPLETE) {
    if (!waits) return false;
    const cl_int code = driver_.clWaitForEvents(1, &oldest.event);
    status = execution_status(driver_.clGetEventInfo, oldest.event);
    if (status >= CL_COMPLETE) status = code;
  }
  if (status < CL_COMPLETE && failure_ == CL_SUCCESS) {
    failure_ = status;
    failed_name_ = oldest.name;
  }
  driver_.clReleaseEvent(oldest.event);
  oldest_ = (oldest_ + 1) % commands_.size();
  --count_;
  ++retired_;
  return true;
}

Status CommandLog::status() const {
  if (failure_ == CL_SUCCESS) return {};
  return failure(StatusCode::DeviceError, "a command failed on the OpenCL device", "'", failed_name_, "' ended with ",
                 error_name(failure_), " (", failure_, "). This context's results cannot be trusted; create another");
}

void CommandLog::add(cl_event event, const char* name) {
  if (event == nullptr) return;
  const std::lock_guard lock(mutex_);
  if (count_ == commands_.size()) retire(/*waits=*/true);
  command(count_++) = {event, name};
}

Status CommandLog::poll() {
  const std::lock_guard lock(mutex_);
  while (retire(/*waits=*/false)) continue;
  return status();
}

std::uint64_t CommandLog::added() {
  const std::lock_guard lock(mutex_);
  return retired_ + count_;
}

void CommandLog::wait_for(std::uint64_t commands) {
  std::unique_lock lock(mutex_);
  if (retired_ >= commands) return;
  cl_event last = command(static_cast<std::size_t>(commands - retired_ - 1)).event;
  driver_.clRetainEvent(last);
  lock.unlock();
  driver_.clWaitForEvents(1, &last);
  driver_.clReleaseEvent(last);
  lock.lock();
  while (retired_ < commands) retire(/*waits=*/true);
}

void CommandLog::drain() {
  const std::lock_guard lock(mutex_);
  while (count_ > 0) retire(/*waits=*/true);
}

Result<cl_event> CommandLog::outcome_at(cl_event marker, cl_context context) {
  const auto retained = [this](cl_event event) {
    driver_.clRetainEvent(event);
    return Owned<cl_event>(event, driver_.clReleaseEvent);
  };
  cl_int code = CL_SUCCESS;
  Owned<cl_event> for_app(driver_.clCreateUserEvent(context, &code), driver_.clReleaseEvent);
  TREFOIL_TRY(check(code, "clCreateUserEvent"));
  auto outcome =
      std::make_unique<Outcome>(Outcome{driver_.clGetEventInfo, driver_.clSetUserEventStatus, retained(for_app.get())});
  {
    const std::lock_guard lock(mutex_);
    TREFOIL_TRY(status());
    for (std::size_t age = 0; age < count_; ++age) outcome->commands.push_back(retained(command(age).event));
  }
  TREFOIL_TRY(
      check(driver_.clSetEventCallback(marker, CL_COMPLETE, Outcome::publish, outcome.get()), "clSetEventCallback"));
  static_cast<void>(outcome.release());  // NOLINT(bugprone-unused-return-value): the callback has it now
  // So that the event has ended by the time a later wait returns.
  add(retained(for_app.get()).release(), "completion event");
  return for_app.release();
}

}  // namespace trefoil::opencl
