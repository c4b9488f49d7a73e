#include "graph/program.h"

#include "core/error.h"
#include "graph/stopwatch.h"
#include "runtime/tensor_state.h"

namespace trefoil::graph {
namespace {

Status copy(const Program& program, const std::vector<Transfer>& transfers) {
  for (const auto& [to, offset, bytes] : transfers) {
    const Address home = address_of(program.arena) + offset;
    void* twin = (program.cpu_arena.address() + offset).as();
    TREFOIL_TRY(to == Side::Home ? program.device->write(home, twin, bytes) : program.device->read(home, twin, bytes));
  }
  return {};
}

Status compute(const Program& program, std::size_t index) {
  const Program::Step& step = program.steps[index];
  return step.kernel ? within(step.place, step.kernel->run(step.arguments)) : Status();
}

Status begin_run(Program& program) {
  if (!program.needs_reset) return {};
  for (const Program::StateCopies& state : program.states) TREFOIL_TRY(state.reset.kernel->run(state.reset.arguments));
  program.needs_reset = false;
  return {};
}

Status end_run(const Program& program) {
  TREFOIL_TRY(copy(program, program.last_transfers));
  for (const Program::StateCopies& state : program.states) {
    TREFOIL_TRY(state.advance.kernel->run(state.advance.arguments));
  }
  return program.device->flush();
}

}  // namespace

Status Program::run(const std::atomic<bool>* cancelled) {
  TREFOIL_TRY(begin_run(*this));
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (cancelled != nullptr && cancelled->load(std::memory_order_relaxed)) {
      return failure(StatusCode::Cancelled, "the run was cancelled");
    }
    TREFOIL_TRY(copy(*this, steps[i].transfers));
    TREFOIL_TRY(compute(*this, i));
  }
  return end_run(*this);
}

Result<std::vector<double>> Program::profile(bool with_transfers) {
  std::vector<double> milliseconds(steps.size());
  TREFOIL_TRY(begin_run(*this));
  TREFOIL_TRY(device->finish());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Stopwatch stopwatch;
    TREFOIL_TRY(copy(*this, steps[i].transfers));
    if (!with_transfers) stopwatch = {};
    TREFOIL_TRY(compute(*this, i));
    if (nodes[i].backend == Backend::OpenCL) TREFOIL_TRY(device->finish());
    milliseconds[i] = stopwatch.elapsed_ms();
  }
  TREFOIL_TRY(end_run(*this));
  return milliseconds;
}

}  // namespace trefoil::graph
