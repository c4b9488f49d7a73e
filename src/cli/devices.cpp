#include "cli/commands.h"
#include "cli/terminal.h"

namespace trefoil::cli {

Status devices() {
  Table table;
  for (const Backend backend : kBackends) {
    const Result<Context> context = Context::create(backend);
    table.push_back({name_of(backend),
                     context.ok() ? context->description() : join({"unavailable: ", context.status().message()})});
  }
  print_table(table);
  return {};
}

}  // namespace trefoil::cli
