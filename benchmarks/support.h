// What the benchmark programs have in common.
#pragma once

#include <benchmark/benchmark.h>
#include <trefoil/context.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/error.h"

namespace trefoil::benchmarks {

struct NamedContext {
  std::string name;
  Context context;
};

/// Every backend present. The CPU has one thread, which is what compares between machines and libraries.
std::vector<NamedContext> open_contexts();

/// Registers a case that is timed by the wall clock. A failure is reported in its place.
void add_case(const std::string& name, const std::function<Status(benchmark::State&)>& body);

/// Times `run` until the context has finished, after one untimed call that packs weights and compiles kernels.
Status measure(benchmark::State& state, const Context& context, const std::function<Status()>& run);

void report_macs(benchmark::State& state, std::int64_t macs_per_run);

}  // namespace trefoil::benchmarks
