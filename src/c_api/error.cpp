#include "c_api/handles.h"
#include "core/guarded.h"

namespace trefoil::c_api {

namespace {

// For when there is no memory even for an error. It is never changed or freed.
trefoil_error* last_resort() {
  static const trefoil_error kOutOfMemory{Status(detail::OutOfMemory{})};
  return const_cast<trefoil_error*>(&kOutOfMemory);
}

}  // namespace

trefoil_error* to_error(const Status& status) {
  if (status.ok()) return nullptr;
  auto* error = new (std::nothrow) trefoil_error{status};
  return error != nullptr ? error : last_resort();
}

Status mistake(const char* summary, std::initializer_list<Text> details) {
  return failure_of(StatusCode::InvalidArgument, summary, details);
}

Status null_argument(const char* name) { return mistake("an argument is null", {name}); }

trefoil_error* null_error(const char* name) { return to_error(null_argument(name)); }

Status already_started() { return mistake("a run has been started", {"call wait first"}); }

trefoil_error* attempt(Status (*call)(const void*), const void* action) {
  return to_error(guarded([&] { return call(action); }));
}

}  // namespace trefoil::c_api

// Spelled out, so that StatusCode can change while the C numbers stay.
int32_t trefoil_error_code(const trefoil_error* error) {
  using trefoil::StatusCode;
  switch (error != nullptr ? error->status.code() : StatusCode::Ok) {
    case StatusCode::Ok:
      break;
    case StatusCode::InvalidArgument:
      return TREFOIL_ERROR_INVALID_ARGUMENT;
    case StatusCode::Unsupported:
      return TREFOIL_ERROR_UNSUPPORTED;
    case StatusCode::NotReady:
      return TREFOIL_ERROR_NOT_READY;
    case StatusCode::BadFile:
      return TREFOIL_ERROR_BAD_FILE;
    case StatusCode::OutOfMemory:
      return TREFOIL_ERROR_OUT_OF_MEMORY;
    case StatusCode::DeviceError:
      return TREFOIL_ERROR_DEVICE;
    case StatusCode::Cancelled:
      return TREFOIL_ERROR_CANCELLED;
  }
  return 0;
}

const char* trefoil_error_message(const trefoil_error* error) {
  return error != nullptr ? error->status.message() : "";
}

void trefoil_error_free(trefoil_error* error) {
  if (error != trefoil::c_api::last_resort()) delete error;
}
