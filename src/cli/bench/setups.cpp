#include "cli/bench/setups.h"

#include "cli/bench/processor_name.h"
#include "cli/terminal.h"
#include "cpu/cores.h"
#include "cpu/processor.h"

namespace trefoil::cli {
namespace {

// Phones have clusters of two and four cores, and the slower ones may hold the faster back.
constexpr int kFewerThreads[] = {4, 2, 1};

Result<std::vector<Context>> open_backends(const Target& target) {
  if (target.backend || target.is_automatic) return open_candidates(target);
  std::vector<Context> contexts;
  for (const Backend backend : {Backend::Cpu, Backend::Reference, Backend::OpenCL}) {
    const Result<Context> context = open_context(backend, target);
    if (context.ok()) {
      contexts.push_back(*context);
    } else {
      diagnose({name_of(backend), " is unavailable: ", context.status().message()});
    }
  }
  return contexts;
}

}  // namespace

Record Setup::describe() const {
  Record record{{{"backend", name_of(context.backend())}}};
  if (context.backend() == Backend::Cpu) record.add({"threads", target.threads});
  return record;
}

std::string Setup::label() const {
  return context.backend() == Backend::Cpu ? join({"cpu x", target.threads}) : name_of(context.backend());
}

Result<std::vector<Setup>> open_setups(const Target& target) {
  Target widest = target;
  if (target.threads == 0) widest.threads = cpu::usable_cores();
  TREFOIL_LET(contexts, open_backends(widest));
  std::vector<Setup> setups;
  for (const Context& context : contexts) {
    setups.push_back({context, widest});
    if (context.backend() != Backend::Cpu || target.threads != 0) continue;
    for (const int threads : kFewerThreads) {
      if (threads >= widest.threads) continue;
      Target narrower = widest;
      narrower.threads = threads;
      TREFOIL_LET(fewer, open_context(Backend::Cpu, narrower));
      setups.push_back({fewer, narrower, true});
    }
  }
  return setups;
}

Record describe_device(const std::vector<Setup>& setups) {
  Record device{{{"processor", processor_name(cpu::read_cores())},
                 {"cores", cpu::usable_cores()},
                 {"cpu", cpu::Processor::detect().features}}};
  for (const Setup& setup : setups) {
    const Backend backend = setup.context.backend();
    if (backend == Backend::Cpu && !setup.has_fewer_threads) device.add({"threads", setup.target.threads});
    if (backend == Backend::OpenCL) device.add({"opencl", setup.context.description()});
  }
  return device;
}

}  // namespace trefoil::cli
