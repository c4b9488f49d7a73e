#include "microkernels/families.h"
#include "microkernels/type_kernels.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

constexpr auto kTypes = all_type_kernels<Neon>("neon");

}  // namespace

constexpr Family kNeonReductions{{}, {}, {}, all_of(kTypes.rows)};

}  // namespace trefoil::simd
