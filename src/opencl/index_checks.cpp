#include "opencl/index_checks.h"

#include <algorithm>

#include "opencl/opencl_device.h"
#include "ops/general.h"

namespace trefoil::opencl {
namespace {

// Has a twin in indexing.cl. An S32 index fills only the low half.
struct BadIndex {
  cl_int position = CL_INT_MAX;
  cl_int is_noted = 0;
  std::int64_t index = 0;
};

// More than the name of any function's layer, so that `watch` allocates nothing in a run. A network's longer names
// arrive when it binds its kernels.
constexpr std::size_t kNameBytes = 32;

}  // namespace

Result<std::shared_ptr<IndexCheck>> IndexChecks::add(const GatherPlan& plan) {
  const BadIndex none;
  TREFOIL_LET(record, device_.writable(&none, sizeof none));
  auto added = std::make_shared<IndexCheck>(IndexCheck{plan, record});
  added->layer.reserve(kNameBytes);

  const std::lock_guard lock(mutex_);
  // A check outlives its kernel until it has been read. Clearing up only when the list is full keeps adding cheap.
  if (checks_.size() == checks_.capacity()) {
    const auto is_done = [](const std::shared_ptr<IndexCheck>& each) {
      return each.use_count() == 1 && !each->is_pending;
    };
    checks_.erase(std::remove_if(checks_.begin(), checks_.end(), is_done), checks_.end());
  }
  checks_.push_back(added);
  return added;
}

void IndexChecks::watch(IndexCheck& check, const Arguments& arguments) {
  const std::lock_guard lock(mutex_);
  check.layer = arguments.layer;
  if (arguments.use == Arguments::Use::Bind || !arguments.reports_bad_indices) return;
  check.is_pending = true;
  check.is_known_elsewhere = false;
  check.thread = std::this_thread::get_id();
  check.buffer = arguments.output(0).base;
}

Status IndexChecks::report(const void* buffer) {
  const std::lock_guard lock(mutex_);
  Status first;
  for (const std::shared_ptr<IndexCheck>& each : checks_) {
    const bool is_own = each->thread == std::this_thread::get_id() || each->buffer == buffer;
    if (!each->is_pending || !(is_own || (buffer == nullptr && !each->is_known_elsewhere))) continue;
    // Later gathers are read too: what they found follows from the first error, and must not outlast it.
    const Status status = read(*each, /*clears=*/is_own);
    if (first.ok()) first = status;
  }
  return first;
}

// The device's own `read` and `write` would come back here.
Status IndexChecks::read(IndexCheck& each, bool clears) {
  const Driver& driver = device_.driver();
  auto* record = static_cast<cl_mem>(each.record.base.get());
  BadIndex bad;
  TREFOIL_TRY(
      check(driver.clEnqueueReadBuffer(device_.queue(), record, CL_TRUE, 0, sizeof bad, &bad, 0, nullptr, nullptr),
            "clEnqueueReadBuffer"));
  if (bad.is_noted != 0 && clears) {
    const BadIndex none;
    TREFOIL_TRY(
        check(driver.clEnqueueWriteBuffer(device_.queue(), record, CL_TRUE, 0, sizeof none, &none, 0, nullptr, nullptr),
              "clEnqueueWriteBuffer"));
  }
  each.is_pending = bad.is_noted != 0 && !clears;
  each.is_known_elsewhere = true;
  if (bad.is_noted == 0) return {};
  const std::int64_t index = each.plan.index_type == DataType::S32 ? static_cast<std::int32_t>(bad.index) : bad.index;
  return within(each.layer, ops::bad_index(index, each.plan.length, each.plan.range));
}

}  // namespace trefoil::opencl
