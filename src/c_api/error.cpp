#include <string>

#include "c_api/handles.h"

namespace trefoil::c_api {

trefoil_error* to_error(const Status& status) { return status.ok() ? nullptr : new trefoil_error{status}; }

Status null_argument(const char* name) { return {StatusCode::InvalidArgument, std::string(name) + " is null"}; }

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

void trefoil_error_free(trefoil_error* error) { delete error; }
