// Prints results that a library built with -ffast-math would get wrong.
#include <trefoil/trefoil.h>

#include <cstdio>
#include <vector>

int main() {
  using namespace trefoil;
  const Result<Context> context = Context::create_cpu();
  if (!context.ok()) return 1;
  std::vector<float> values{-1000, -1.5F, 0, 1000};
  Tensor x(*context, {{4}, DataType::F32});
  NEActivationLayer logistic;
  Status status = logistic.configure(&x, nullptr, Activation::logistic());
  if (status.ok()) status = x.import_memory(values.data(), values.size() * sizeof values[0]);
  if (status.ok()) status = logistic.run();
  for (const float value : values) std::printf("%.4f\n", value);
  return status.ok() ? 0 : 1;
}
