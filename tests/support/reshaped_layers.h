#pragma once

#include <trefoil/context.h>

namespace trefoil::test {

/// Gives the sample of every layer random extents, which may be empty, huge or mismatched. Whatever `validate` accepts
/// has to configure and to run on random bits, which are NaNs too. Only a wild index may make it fail.
void expect_reshaped_layers_to_agree(const Context& context, int rounds);

}  // namespace trefoil::test
