// layer_regions [PATTERN]
// Runs each standard layer on one thread, warmed up, in an armcost region labelled "LAYER/TYPE KERNEL".
// PATTERN is an extended regular expression that is searched for in LAYER/TYPE.
#include <regex.h>

#include <cstdio>

#include "armcost_region.h"
#include "cli/standard_layers.h"
#include "core/error.h"

namespace trefoil::benchmarks {
namespace {

Status run_layer(const Context& context, const cli::StandardLayer& layer, const std::string& name) {
  TREFOIL_LET(ready, cli::configure_layer(context, layer));
  TREFOIL_TRY(ready.function.run());
  return in_armcost_region(join({name, " ", ready.function.kernel()}), [&] { return ready.function.run(); });
}

Status run_layers(const regex_t& pattern) {
  ContextOptions options;
  options.threads = 1;
  TREFOIL_LET(context, Context::create_cpu(options));
  bool has_matched = false;
  for (const cli::StandardType& type : cli::kStandardTypes) {
    for (const cli::StandardLayer& layer : cli::standard_layers(type.type)) {
      const std::string name = join({layer.name, "/", type.name});
      if (regexec(&pattern, name.c_str(), 0, nullptr, 0) != 0) continue;
      has_matched = true;
      TREFOIL_TRY(within(name, run_layer(context, layer, name)));
    }
  }
  return has_matched ? Status() : invalid("no LAYER/TYPE matches the pattern");
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int argc, char** argv) {
  regex_t pattern;
  if (argc > 2 || regcomp(&pattern, argc == 2 ? argv[1] : ".", REG_EXTENDED | REG_NOSUB) != 0) {
    std::fputs("usage: layer_regions [REGULAR EXPRESSION FOR LAYER/TYPE]\n", stderr);
    return 2;
  }
  const trefoil::Status status = trefoil::benchmarks::run_layers(pattern);
  regfree(&pattern);
  if (!status.ok()) std::fprintf(stderr, "layer_regions: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
