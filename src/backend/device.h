// What the runtime needs from a backend besides its kernels: memory, and a way to wait.
#pragma once

#include <trefoil/context.h>
#include <trefoil/tensor.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>

namespace trefoil {

/// Allocations, workspaces and the places in an arena all start at a multiple of this.
inline constexpr std::size_t kAlignment = 64;

/// A place in a device's memory. `base` is a pointer on the host and a cl_mem on OpenCL.
struct Address {
  void* base = nullptr;
  std::size_t offset = 0;

  Address operator+(std::size_t bytes) const { return {base, offset + bytes}; }

  /// Only on the host.
  template <class T = std::byte>
  T* as() const {
    return static_cast<T*>(static_cast<void*>(static_cast<std::byte*>(base) + offset));
  }
};

/// An allocation or an import, released with the last copy.
struct Memory {
  std::shared_ptr<void> base;
  std::size_t bytes = 0;

  Address address() const { return {base.get(), 0}; }
};

/// Keeps what is built once for a device, each thing under the function that builds it. It is a list that only grows,
/// so readers take no lock. Two threads that miss at the same time both add their own, which does no harm.
class DeviceCache {
 public:
  using Key = void (*)();
  struct Entry {
    virtual ~Entry() { delete next; }
    Key key = nullptr;
    Entry* next = nullptr;
  };

  ~DeviceCache() { delete first_.load(); }

  const Entry* find(Key key) const {
    const Entry* entry = first_.load(std::memory_order_acquire);
    while (entry != nullptr && entry->key != key) entry = entry->next;
    return entry;
  }
  const Entry* add(Key key, std::unique_ptr<Entry> entry) {
    entry->key = key;
    while (!first_.compare_exchange_weak(entry->next, entry.get())) continue;
    return entry.release();
  }

 private:
  std::atomic<Entry*> first_{nullptr};
};

namespace detail {

/// Safe to use from many threads. It outlives its kernels, memory and mappings.
class Device {
 public:
  virtual ~Device() = default;

  virtual Backend backend() const = 0;
  bool is_host() const { return backend() != Backend::OpenCL; }
  virtual const std::string& description() const = 0;

  /// Zero bytes still get a distinct, non-null base.
  virtual Result<Memory> allocate(std::size_t bytes) = 0;
  virtual Result<Memory> import_memory(void* data, std::size_t bytes) = 0;
  virtual Result<Memory> import_buffer(_cl_mem* buffer) = 0;
  virtual Result<Memory> import_dma_buf(int descriptor, std::size_t bytes) = 0;
  virtual Result<Memory> import_hardware_buffer(AHardwareBuffer* buffer) = 0;
  /// Read-only memory with these contents, made without waiting for the queue. The host borrows them.
  virtual Result<Memory> constant(const void* data, std::size_t bytes) = 0;

  /// These wait for enqueued work. `bytes` is never 0.
  virtual Status read(Address from, void* to, std::size_t bytes) = 0;
  virtual Status write(Address to, const void* from, std::size_t bytes) = 0;
  virtual Result<void*> map(Address address, std::size_t bytes, bool writable) = 0;
  virtual Status unmap(Address address, void* mapped) = 0;

  /// Starts enqueued work without waiting for it.
  virtual Status flush() = 0;
  virtual Status finish() = 0;
  virtual _cl_command_queue* queue() const { return nullptr; }
  virtual Result<_cl_event*> completion_event() = 0;

  /// From now on configuring compiles and allocates, but sends no data and starts no work, so nothing may be run.
  virtual void rehearse_only() {}

  /// How many kernels this device has compiled from source.
  virtual int kernels_compiled() const { return 0; }

  /// For `cached_table`.
  DeviceCache& kernel_tables() { return kernel_tables_; }

 private:
  DeviceCache kernel_tables_;
};

}  // namespace detail

using detail::Device;

}  // namespace trefoil
