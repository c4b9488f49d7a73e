// Which bytes hold the packed weights of which operator. The record is of bytes and not of tensors, as views and
// imports give the same bytes many descriptions. Safe to use from many threads.
#pragma once

#include "backend/device.h"

namespace trefoil::prepared_workspaces {

/// Replaces the records that share any of these bytes.
void record(const void* op, const Device& device, Address address, std::size_t bytes);
bool is_recorded(const void* op, const Device& device, Address address);
void forget_bytes(const Device& device, Address address, std::size_t bytes);
void forget_operator(const void* op);

}  // namespace trefoil::prepared_workspaces
