// TREFOIL_FREESTANDING selects the firmware build, which has no heap: a Status holds a string literal, and descriptors
// borrow their per-channel scales. The macro changes the layout of those types, so the library and all code that uses
// it must agree on it.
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
  Unsupported,      ///< The request is valid, but Trefoil does not implement it.
  NotReady,         ///< A step is missing: allocate, configure or prepare.
  BadFile,          ///< A file cannot be read, or is damaged.
  OutOfMemory,
  DeviceError,  ///< There is no OpenCL device, or its driver failed.
  Cancelled,
};

namespace detail {
struct OutOfMemory {};
}  // namespace detail

/// The outcome of a call: success, or an error code with a message. It is a plain value, safe to copy between threads.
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

  /// The result is never null, and is valid for as long as this Status is.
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
  /// `failure` must be an error. An ok Status is replaced with InvalidArgument, since there is no value.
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
