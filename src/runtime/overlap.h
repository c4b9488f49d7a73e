// Whether tensors share memory.
#pragma once

#include "backend/device.h"

namespace trefoil {

/// What decides an address's alignment: the pointer on the host, and the offset into a cl_mem.
std::size_t position(const Device& device, Address address);
/// Whether two runs of bytes have one in common.
bool overlap(const Device& device, Address a, std::size_t a_bytes, Address b, std::size_t b_bytes);

/// Whether two tensors that start at these bytes of one memory may have a byte in common. Strided ones that take turns,
/// as two ranges of an image's channels do, have none.
bool elements_overlap(const TensorInfo& a, std::size_t a_start, const TensorInfo& b, std::size_t b_start);

}  // namespace trefoil
