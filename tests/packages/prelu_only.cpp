// The smallest useful program, whose size shows what one function costs. With BASELINE it is the same without Trefoil.
#include <cstdio>
#include <thread>
#include <vector>

#ifndef BASELINE
#include <trefoil/trefoil.h>

namespace {

trefoil::Status apply_prelu(float* value) {
  using namespace trefoil;
  const Result<Context> context = Context::create_cpu();
  if (!context.ok()) return context.status();
  float slope = 0.25F;
  Tensor x(*context, {{1}, DataType::F32}), alpha(*context, {{1}, DataType::F32});
  NEPReluLayer prelu;
  Status status = prelu.configure(&x, &alpha, nullptr);
  if (status.ok()) status = x.import_memory(value, sizeof *value);
  if (status.ok()) status = alpha.import_memory(&slope, sizeof slope);
  return status.ok() ? prelu.run() : status;
}

}  // namespace
#endif

int main(int argc, char** /*argv*/) {
  // As any app does, this already has the C++ runtime and threads, which in a static glibc are as large as Trefoil.
  std::vector<float> values;
  std::thread([&] { values.assign(argc, -8); }).join();
#ifndef BASELINE
  if (const trefoil::Status status = apply_prelu(values.data()); !status.ok()) std::puts(status.message());
#endif
  std::printf("%g\n", values[0]);
}
