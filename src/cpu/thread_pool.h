#pragma once

#include <trefoil/scheduler.h>
#include <trefoil/status.h>

#include <memory>

namespace trefoil::cpu {

/// Trefoil's own scheduler. `workers` counts the calling thread; 0 means one per usable core.
Result<std::shared_ptr<Scheduler>> make_thread_pool(int workers);

}  // namespace trefoil::cpu
