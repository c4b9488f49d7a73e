#pragma once

#include <gtest/gtest.h>
#include <trefoil/status.h>

#include <initializer_list>

namespace trefoil::test {

testing::AssertionResult succeeded(const Status& status);
/// A failure whose message holds each of `phrases`.
testing::AssertionResult refused(const Status& status, std::initializer_list<const char*> phrases);

}  // namespace trefoil::test

#define ASSERT_OK(status) ASSERT_TRUE(::trefoil::test::succeeded(status))
#define EXPECT_OK(status) EXPECT_TRUE(::trefoil::test::succeeded(status))
#define EXPECT_REFUSED(status, ...) EXPECT_TRUE(::trefoil::test::refused(status, {__VA_ARGS__}))
#define ASSERT_REFUSED(status, ...) ASSERT_TRUE(::trefoil::test::refused(status, {__VA_ARGS__}))
