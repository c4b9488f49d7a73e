#pragma once

#include "kernels/case.h"

namespace trefoil::test {

/// What the reference computes, and how far a float may be from it. Integers may not differ at all.
struct Expectation {
  /// Names the first element that is off, and counts them all.
  Status check(const Operand& actual) const;
  /// Two kinds of kernel do more than reorder a float sum: Winograd's, and those that compute in half.
  Expectation of_kernel(const std::string& name) const;

  Operand values;
  Operand sizes{};      ///< for each element, the sum of the magnitudes of its terms; else its own magnitude serves
  double relative = 0;  ///< to the size
  double absolute = 0;
  double half_steps = 0;  ///< what computing in half may add to `relative`
};

/// A plan in F16 that the reference does not take is computed as F32, from the same values.
template <class Plan>
Result<Expectation> expect(const Case<Plan>& subject);

}  // namespace trefoil::test
