#include "support.h"

#include "cli/backends.h"

namespace trefoil::benchmarks {

std::vector<NamedContext> open_contexts() {
  ContextOptions options;
  options.threads = 1;
  std::vector<NamedContext> contexts;
  for (const Backend backend : cli::kBackends) {
    const std::string name = cli::name_of(backend);
    const Result<Context> context = Context::create(backend, options);
    benchmark::AddCustomContext(name, context.ok() ? context->description() : context.status().message());
    if (context.ok()) contexts.push_back({name, *context});
  }
  return contexts;
}

void add_case(const std::string& name, const std::function<Status(benchmark::State&)>& body) {
  const auto reporting = [body](benchmark::State& state) {
    if (const Status status = body(state); !status.ok()) state.SkipWithError(status.message());
  };
  benchmark::RegisterBenchmark(name.c_str(), reporting)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

Status measure(benchmark::State& state, const Context& context, const std::function<Status()>& run) {
  TREFOIL_TRY(run());
  TREFOIL_TRY(context.finish());
  while (state.KeepRunning()) {
    TREFOIL_TRY(run());
    TREFOIL_TRY(context.finish());
  }
  return {};
}

void report_macs(benchmark::State& state, std::int64_t macs_per_run) {
  if (macs_per_run == 0) return;
  state.counters["MAC"] = {static_cast<double>(macs_per_run), benchmark::Counter::kIsIterationInvariantRate};
}

}  // namespace trefoil::benchmarks
