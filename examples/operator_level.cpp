// The operator level, for frameworks that manage their own memory: one dense layer, configured on descriptors alone
// and packed once, serves two threads at the same time. Prints "6 -2" and "60 -20".
#include <trefoil/trefoil.h>

#include <array>
#include <cstdio>
#include <thread>

#include "require.h"

using namespace trefoil;

namespace {

template <class Array>
Tensor borrow(const Context& context, const TensorInfo& info, Array& values) {
  Tensor tensor(context, info);
  require(tensor.import_memory(values.data(), sizeof values));
  return tensor;
}

Tensor allocate_bytes(const Context& context, std::size_t bytes) {
  Tensor tensor(context, TensorInfo({static_cast<std::int32_t>(bytes)}, DataType::U8));
  require(tensor.allocate());
  return tensor;
}

}  // namespace

int main() {
  const Context context = require(Context::create(Backend::Cpu));
  const TensorInfo input_info({1, 3}, DataType::F32);
  const TensorInfo weights_info = TensorInfo({2, 3}, DataType::F32).as_constant();
  TensorInfo output_info;

  experimental::NEFullyConnectedLayer dense;
  require(dense.configure(context, &input_info, &weights_info, /*bias=*/nullptr, &output_info));

  // The packed weights are shared by all runs.
  std::array<float, 6> weight_values{1, 1, 1, 1, 0, -1};
  const Tensor weights = borrow(context, weights_info, weight_values);
  Tensor persistent = allocate_bytes(context, dense.workspace().persistent);
  require(dense.prepare({nullptr, &weights, nullptr}, {nullptr, &persistent}));

  // Everything else belongs to one run.
  const auto evaluate = [&](std::array<float, 3> x, std::array<float, 2>& y) {
    const Tensor input = borrow(context, input_info, x);
    Tensor output = borrow(context, output_info, y);
    Tensor temporary = allocate_bytes(context, dense.workspace().temporary);
    require(dense.run({&input, &weights, nullptr}, {&output}, {&temporary, &persistent}));
  };
  std::array<float, 2> first{};
  std::array<float, 2> second{};
  std::thread other([&] { evaluate({10, 20, 30}, second); });
  evaluate({1, 2, 3}, first);
  other.join();

  std::printf("%g %g\n%g %g\n", first[0], first[1], second[0], second[1]);
}
