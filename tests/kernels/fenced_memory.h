#pragma once

#include "backend/device.h"
#include "kernels/operand.h"

namespace trefoil::test {

/// Where a tensor lies in the memory around it.
enum class Placement : std::uint8_t {
  AtEnd,
  AtStart,
  OneElementIn,  ///< so aligned to nothing more than its element
};

/// Device memory in which straying shows. On the host it lies between two guard pages; on OpenCL it is a buffer of its
/// own, whose bounds a checking driver knows. The spare bytes beside it hold a pattern that must survive.
class FencedMemory {
 public:
  /// Starts as garbage, at a multiple of `alignment`.
  static Result<FencedMemory> make(Device& device, std::size_t bytes, std::size_t alignment, Placement placement);

  Address address() const { return memory_.address() + offset_; }

  Status write(const Bytes& contents) const;
  /// Goes back to garbage.
  Status scramble() const;
  /// Fails if a spare byte has changed.
  Result<Bytes> read() const;

 private:
  FencedMemory(Device& device, Memory memory, std::size_t offset, std::size_t bytes)
      : device_(&device), memory_(std::move(memory)), offset_(offset), bytes_(bytes) {}

  Device* device_;
  Memory memory_;
  std::size_t offset_;
  std::size_t bytes_;
};

}  // namespace trefoil::test
