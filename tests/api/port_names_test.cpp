#include "core/port_names.h"

#include <gtest/gtest.h>
#include <trefoil/model.h>

#include <vector>

namespace trefoil::test {
namespace {

TEST(PortNames, AnOwnNameComesBeforeOneInASignature) {
  const std::vector<Model::Port> ports{{"a", {}, "b"}, {"b", {}, "c"}, {"d", {}, "c"}, {"e", {}, ""}};
  EXPECT_EQ(find_by_name("b", ports), 1U);
  EXPECT_EQ(find_by_name("c", ports), 1U);
  EXPECT_EQ(find_by_name("", ports), std::nullopt);
  EXPECT_EQ(find_by_name("f", ports), std::nullopt);
}

}  // namespace
}  // namespace trefoil::test
