#include <algorithm>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "opencl/opencl.h"
#include "runtime/access.h"

namespace trefoil::cli {
namespace {

// Rows are printed as they are known, so that a driver which crashes still leaves a report.
Status check_kernels(bool as_json) {
  Target target;
  target.tuning = "";
  TREFOIL_LET(context, open_context(Backend::OpenCL, target));
  Device& device = *detail::Access::device(context);
  const std::string driver = opencl::driver_version(device);
  const std::vector<opencl::DriverCheck> checks = opencl::driver_checks(device);

  const auto print_row = [](const std::string& kernel, const char* type, const char* layer, const char* result) {
    const auto padded = [](std::string text, std::size_t width) {
      return text.append(width - std::min(width, text.size()) + 2, ' ');
    };
    print({padded(kernel, 30), padded(type, 14), padded(layer, 22), result});
    return flush_results();
  };
  if (!as_json) {
    print_table({{"trefoil", TREFOIL_VERSION}, {"device", context.description()}, {"driver", driver}});
    print({});
    TREFOIL_TRY(print_row("kernel", "type", "layer", "result"));
  }
  std::vector<Json> entries;
  int failures = 0;
  for (const opencl::DriverCheck& check : checks) {
    const Status status = check.run();
    failures += status.ok() ? 0 : 1;
    entries.push_back(Json::object({{"kernel", check.kernel},
                                    {"type", to_string(check.type)},
                                    {"layer", check.layer},
                                    {"passed", status.ok()},
                                    {"reason", status.ok() ? Json::null() : status.message()}}));
    if (as_json) continue;
    // Only the JSON has a compiler's whole log.
    const std::string message = status.message();
    const std::string result = status.ok() ? "ok" : "FAILED: " + message.substr(0, message.find('\n'));
    TREFOIL_TRY(print_row(check.kernel, to_string(check.type), check.layer, result.c_str()));
  }
  if (as_json) {
    Json::object({{"version", TREFOIL_VERSION},
                  {"device", context.description()},
                  {"driver", driver},
                  {"checks", Json::array(entries)}})
        .print();
  } else {
    print({});
    print({checks.size() - failures, " of ", checks.size(), " checks passed"});
  }
  if (failures == 0) return {};
  return failure(StatusCode::DeviceError, "some kernels failed their check",
                 "layers on this driver use others instead");
}

}  // namespace

Status devices(const DevicesArguments& arguments) {
  if (arguments.checks_kernels) return check_kernels(arguments.json);
  Table table;
  std::vector<Json> entries;
  for (const Backend backend : kBackends) {
    const Result<Context> context = Context::create(backend);
    const std::string text = context.ok() ? context->description() : context.status().message();
    table.push_back({name_of(backend), context.ok() ? text : "unavailable: " + text});
    entries.push_back(Json::object(
        {{"backend", name_of(backend)}, {"available", context.ok()}, {context.ok() ? "device" : "reason", text}}));
  }
  if (arguments.json) {
    Json::object({{"backends", Json::array(entries)}}).print();
  } else {
    print_table(table);
  }
  return {};
}

}  // namespace trefoil::cli
