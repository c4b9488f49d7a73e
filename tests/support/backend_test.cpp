#include "support/backend_test.h"

#include <cstdlib>
#include <map>

namespace trefoil::test {
namespace {

const Result<Context>& shared_context(Backend backend) {
  // Never destroyed: an OpenCL driver may have shut down by the time that statics are.
  static auto& contexts = *new std::map<Backend, Result<Context>>;
  if (contexts.count(backend) == 0) contexts.emplace(backend, Context::create(backend, {/*threads=*/2, nullptr}));
  return contexts.at(backend);
}

}  // namespace

TensorInfo f32(const Shape& shape) { return {shape, DataType::F32}; }

TensorInfo int8(const Shape& shape, float scale, int zero_point) {
  return {shape, DataType::QASYMM8_SIGNED, {scale, zero_point}};
}

Context cpu_context(int threads) { return *Context::create_cpu({threads, nullptr}); }

void BackendTest::SetUp() {
  const Status& status = shared_context(GetParam()).status();
  if (!status.ok() && GetParam() == Backend::OpenCL && std::getenv("TREFOIL_REQUIRE_OPENCL") == nullptr) {
    GTEST_SKIP() << status.message();
  }
  ASSERT_OK(status);
}

const Context& BackendTest::context() const { return *shared_context(GetParam()); }

Tensor BackendTest::tensor(const TensorInfo& info, const Values& values) const {
  Tensor made(context(), info);
  EXPECT_OK(made.allocate());
  store(made, values);
  return made;
}

Values BackendTest::run_into(Tensor& output) {
  EXPECT_OK(output.allocate());
  EXPECT_OK(layer.run());
  return load(output);
}

}  // namespace trefoil::test
