// TREFOIL_FREESTANDING selects the build for firmware, which has no heap: a Status holds a literal, and descriptors
// borrow their per-channel scales. It changes those types, so define it for the library and all its users or for none.
#pragma once

#include <trefoil/export.h>

#include <optional>
#include <utility>
#ifndef TREFOIL_FREESTANDING
#include <memory>
#include <string>
#endif

namespace trefoil {

enum class StatusCode {
  Ok,
  InvalidArgument,  ///< A descriptor, parameter or tensor is wrong.
  Unsupported,      ///< Meaningful, but not something that Trefoil runs.
  NotReady,         ///< A step is missing: allocate, configure or prepare.
  BadFile,          ///< A file cannot be read, or is damaged.
  OutOfMemory,
  DeviceError,  ///< There is no OpenCL device, or its driver failed.
  Cancelled,
};

namespace detail {
struct OutOfMemory {};
}  // namespace detail

/// Success, or what went wrong. A plain value: copy it freely between threads.
class [[nodiscard]] Status {
 public:
  Status() = default;
#ifdef TREFOIL_FREESTANDING
  /// Firmware has no heap, so the message must be a literal.
  Status(StatusCode code, const char* message) : code_(code), message_(message) {}
  const char* message() const { return message_; }
#else
  Status(StatusCode code, std::string message)
      : code_(code), message_(std::make_shared<const std::string>(std::move(message))) {}
  explicit Status(detail::OutOfMemory /*with no room for a message*/) : code_(StatusCode::OutOfMemory) {}

  /// Never null, and valid for as long as this Status is.
  const char* message() const { return message_ ? message_->c_str() : ok() ? "ok" : "out of memory"; }
#endif
  bool ok() const { return code_ == StatusCode::Ok; }
  StatusCode code() const { return code_; }

 private:
  StatusCode code_ = StatusCode::Ok;
#ifdef TREFOIL_FREESTANDING
  const char* message_ = "ok";
#else
  std::shared_ptr<const std::string> message_;
#endif
};

namespace detail {
TREFOIL_API Status missing_value();
}

/// A value, or the Status that says why there is none. Dereference it only when `ok()`.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  /// An ok Status explains nothing, so it becomes InvalidArgument.
  Result(Status failure) : status_(failure.ok() ? detail::missing_value() : std::move(failure)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T operator*() && { return std::move(*value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace trefoil
