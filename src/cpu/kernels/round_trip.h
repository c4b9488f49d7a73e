// The micro-kernel of cpu::RoundTrip. Each step rounds as the node that it replaces does.
#pragma once

#include "cpu/kernels/blockwise.h"

namespace trefoil::simd {
namespace {

/// A division takes as long as all the rest, and has often been folded into the weights before.
template <class Real, bool kDivides>
class RoundTrip {
 public:
  using Vector = typename Real::Vector;
  static constexpr size_t kInputs = 1;

  explicit RoundTrip(const ElementParameters& p)
      : divisor_(Real::splat(p.scale)),
        added_(whole(p.zero_points[0])),
        least_(whole(p.stage.min)),
        most_(whole(p.stage.max)),
        subtracted_(whole(p.zero_points[1])),
        scale_(Real::splat(p.slope)),
        lower_(Real::splat(p.stage.lower)),
        upper_(Real::splat(p.stage.upper)) {}

  TREFOIL_INLINE Vector operator()(Vector x) const {
    const Vector level = Real::clamp(Real::round(kDivides ? Real::divide(x, divisor_) : x) + added_, least_, most_);
    // NaN becomes the integer 0.
    return Real::clamp(((level >= least_ ? level : Vector{}) - subtracted_) * scale_, lower_, upper_);
  }

 private:
  TREFOIL_INLINE static Vector whole(std::int32_t number) { return Real::splat(static_cast<float>(number)); }

  Vector divisor_;
  Vector added_;
  Vector least_;
  Vector most_;
  Vector subtracted_;
  Vector scale_;
  Vector lower_;
  Vector upper_;
};

template <class Real>
void round_trip(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  using Lanes = RealLanes<Real>;
  (p.scale != 1 ? blockwise_apply<Lanes, Lanes, RoundTrip<Real, true>>()
                : blockwise_apply<Lanes, Lanes, RoundTrip<Real, false>>())(p, inputs, output, count);
}

}  // namespace
}  // namespace trefoil::simd
