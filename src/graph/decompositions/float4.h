#pragma once

namespace trefoil::decompositions {

/// Four floats in one register, for the inner loops of host nodes. This folder is optimised for size, so the compiler
/// vectorises nothing by itself.
using Float4 = float __attribute__((vector_size(16)));

}  // namespace trefoil::decompositions
