// How the work of a top-k grows. candidates_test.cpp checks its results.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "reference/reduce.h"

namespace trefoil::test {
namespace {

struct CountedNumber {
  explicit operator float() const {
    ++*reads;
    return value;
  }

  float value;
  std::uint64_t* reads;
};

TEST(TopK, ComparesEachElementAboutLogKTimes) {
  constexpr std::int32_t kLength = 20'000;
  // Rising, falling, shuffled and all equal.
  for (const std::int32_t stride : {1, kLength - 1, 7919, 0}) {
    std::uint64_t reads = 0;
    std::vector<CountedNumber> line(kLength);
    for (std::int32_t i = 0; i < kLength; ++i) line[i] = {static_cast<float>(i * stride % kLength), &reads};
    std::vector<std::int32_t> sorted(kLength);
    std::iota(sorted.begin(), sorted.end(), 0);
    std::stable_sort(sorted.begin(), sorted.end(), [&](auto a, auto b) { return line[a].value > line[b].value; });

    for (const std::int32_t count : {1, 300, kLength}) {
      reads = 0;
      std::vector<std::int32_t> best(count);
      reference::typed::top_k({1, kLength, 1, count, /*greatest=*/true}, line.data(), best.data());
      EXPECT_TRUE(std::equal(best.begin(), best.end(), sorted.begin())) << stride << ", " << count;
      EXPECT_LE(static_cast<double>(reads) / 2, 3 * kLength * std::log2(count + 1)) << stride << ", " << count;
    }
  }
}

}  // namespace
}  // namespace trefoil::test
