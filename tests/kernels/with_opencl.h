#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <memory>

#include "opencl/opencl.h"

namespace trefoil::test {

/// Whether Oclgrind is checking the kernels. It is thousands of times slower than a driver, and gets less to do.
inline bool is_simulated() { return std::getenv("OCLGRIND_DATA_RACES") != nullptr; }

/// Opens the OpenCL device from a test's SetUp. Without one the test is skipped, or fails where the environment sets
/// TREFOIL_REQUIRE_OPENCL.
inline void open_opencl_or_skip(std::shared_ptr<Device>& device) {
  const Result<std::shared_ptr<Device>> opened = opencl::open_device();
  if (opened.ok()) {
    device = *opened;
  } else if (std::getenv("TREFOIL_REQUIRE_OPENCL") != nullptr) {
    FAIL() << opened.status().message();
  } else {
    GTEST_SKIP() << opened.status().message();
  }
}

}  // namespace trefoil::test
