#include "runtime/prepared_workspaces.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "runtime/overlap.h"

namespace trefoil::prepared_workspaces {
namespace {

/// A cl_mem and an offset into it, or on the host 0 and an address.
using Location = std::pair<std::uintptr_t, std::size_t>;

Location location_of(const Device& device, Address address) {
  return {device.is_host() ? 0 : reinterpret_cast<std::uintptr_t>(address.base), position(device, address)};
}

/// The first bytes of a workspace on the host. An app may free memory that it lent, and import new memory with the same
/// address, which only the contents can tell apart.
using Head = std::array<std::byte, 64>;

Head head_of(const Device& device, Address address, std::size_t bytes) {
  Head head{};
  if (device.is_host()) std::copy_n(address.as<std::byte>(), std::min(bytes, head.size()), head.begin());
  return head;
}

struct Record {
  const void* op;
  std::size_t bytes;
  Head head;
};

struct Registry {
  // Never destroyed, as an app's static operators may outlive it.
  static Registry& get() {
    alignas(Registry) static std::byte storage[sizeof(Registry)];
    static auto* const registry = new (storage) Registry;
    return *registry;
  }

  // Without this, the child of a fork could inherit the mutex locked by a thread that it does not have.
  Registry() {
    const auto unlock = [] { get().mutex.unlock(); };
    pthread_atfork([] { get().mutex.lock(); }, unlock, unlock);
  }

  std::mutex mutex;
  std::map<Location, Record> records;  ///< no two overlap
};

void erase_records(const Device& device, Address address, std::size_t bytes) {
  const auto [buffer, start] = location_of(device, address);
  Registry& registry = Registry::get();
  const std::lock_guard lock(registry.mutex);
  for (auto next = registry.records.lower_bound({buffer, start + bytes}); next != registry.records.begin();) {
    const auto& [location, known] = *--next;
    if (location.first != buffer || location.second + known.bytes <= start) break;
    next = registry.records.erase(next);
  }
}

// Null until the first record, so that a program with no operators neither locks the registry nor links it.
std::atomic<decltype(&erase_records)> eraser{nullptr};

}  // namespace

void record(const void* op, const Device& device, Address address, std::size_t bytes) {
  eraser = erase_records;
  erase_records(device, address, bytes);
  Registry& registry = Registry::get();
  const std::lock_guard lock(registry.mutex);
  registry.records[location_of(device, address)] = {op, bytes, head_of(device, address, bytes)};
}

bool is_recorded(const void* op, const Device& device, Address address) {
  Registry& registry = Registry::get();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.records.find(location_of(device, address));
  if (found == registry.records.end()) return false;
  const Record& known = found->second;
  return known.op == op && known.head == head_of(device, address, known.bytes);
}

void forget_bytes(const Device& device, Address address, std::size_t bytes) {
  if (const auto erase = eraser.load()) erase(device, address, bytes);
}

void forget_operator(const void* op) {
  Registry& registry = Registry::get();
  const std::lock_guard lock(registry.mutex);
  for (auto at = registry.records.begin(); at != registry.records.end();) {
    at = at->second.op == op ? registry.records.erase(at) : std::next(at);
  }
}

}  // namespace trefoil::prepared_workspaces
