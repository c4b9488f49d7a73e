#pragma once

namespace trefoil {

/// The vector that every processor has, for loops that are too minor to have a micro-kernel for each.
using FourFloats [[gnu::vector_size(16)]] = float;

}  // namespace trefoil
