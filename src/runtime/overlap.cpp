#include "runtime/overlap.h"

#include <algorithm>

#include "core/types.h"

namespace trefoil {
namespace {

// How many bytes a tensor spans if steps by a multiple of `period` are left out.
std::size_t span_within(std::size_t period, const TensorInfo& info) {
  const std::size_t size = element_size(info.data_type());
  const Dims strides = info.strides();
  std::size_t bytes = size;
  for (int axis = 0; axis < strides.rank(); ++axis) {
    if (strides[axis] * size % period != 0) bytes += strides[axis] * size * (info.shape()[axis] - 1);
  }
  return bytes;
}

}  // namespace

std::size_t position(const Device& device, Address address) {
  return address.offset + (device.is_host() ? reinterpret_cast<std::uintptr_t>(address.base) : 0);
}

bool overlap(const Device& device, Address a, std::size_t a_bytes, Address b, std::size_t b_bytes) {
  if (!device.is_host() && a.base != b.base) return false;
  const std::size_t a_start = position(device, a);
  const std::size_t b_start = position(device, b);
  return std::max(a_start, b_start) < std::min(a_start + a_bytes, b_start + b_bytes);
}

bool elements_overlap(const TensorInfo& a, std::size_t a_start, const TensorInfo& b, std::size_t b_start) {
  if (std::max(a_start, b_start) >= std::min(a_start + span_bytes(a), b_start + span_bytes(b))) return false;
  const Dims strides = a.strides();
  return std::none_of(strides.begin(), strides.end(), [&](std::int32_t stride) {
    const std::size_t period = stride * element_size(a.data_type());
    if (period == 0) return false;
    const std::size_t gap = (b_start % period + period - a_start % period) % period;
    return span_within(period, a) <= gap && gap + span_within(period, b) <= period;
  });
}

}  // namespace trefoil
