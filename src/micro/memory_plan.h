// Reuses memory by lifetime. All its working state is in the buffers, as there is nowhere else to put it.
#pragma once

#include <trefoil/micro.h>

namespace trefoil::micro::detail {

/// Makes each buffer of the list its own owner, released after its last use or, if the caller needs it, never.
void separate_buffers(Buffer* buffers);
/// Gives each owner an offset, and returns the bytes that they span.
std::uint64_t place_buffers(Buffer* buffers);

}  // namespace trefoil::micro::detail
