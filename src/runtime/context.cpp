#include <trefoil/context.h>

#include "backend/host_device.h"
#include "core/guarded.h"
#include "cpu/cpu.h"
#include "opencl/opencl.h"
#include "runtime/access.h"

namespace trefoil {

const char* to_string(Backend backend) {
  switch (backend) {
    case Backend::Reference:
      return "reference";
    case Backend::Cpu:
      return "cpu";
    case Backend::OpenCL:
      return "opencl";
  }
  return "unknown";
}

Result<Context> Context::create(Backend backend, const ContextOptions& options) {
  switch (backend) {
    case Backend::Reference:
      return create_reference();
    case Backend::Cpu:
      return create_cpu(options);
    case Backend::OpenCL:
      return create_opencl(options);
  }
  return invalid("unknown backend", static_cast<int>(backend));
}

Result<Context> Context::create_reference() {
  return guarded([]() -> Result<Context> { return Context(std::make_shared<HostDevice>()); });
}

Result<Context> Context::create_cpu(const ContextOptions& options) {
  return guarded([&]() -> Result<Context> {
    TREFOIL_LET(device, cpu::open_device(options));
    return Context(device);
  });
}

Result<Context> Context::create_opencl(const ContextOptions& options) {
  return guarded([&]() -> Result<Context> {
    TREFOIL_LET(device, opencl::open_device(options));
    return Context(device);
  });
}

Backend Context::backend() const { return device_->backend(); }
const char* Context::description() const { return device_->description().c_str(); }
Status Context::finish() const { return device_->finish(); }
Result<_cl_event*> Context::completion_event() const { return device_->completion_event(); }
_cl_command_queue* Context::queue() const { return device_->queue(); }

}  // namespace trefoil
