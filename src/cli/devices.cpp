#include "cli/commands.h"
#include "cli/json.h"
#include "cli/terminal.h"

namespace trefoil::cli {

Status devices(const DevicesArguments& arguments) {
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
