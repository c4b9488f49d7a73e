// The function level, for apps that call single layers: an edge detector and then PReLU in place, through OpenCL where
// there is a device and on the CPU otherwise. Prints "0 8 0 -2" and the device.
#include <trefoil/trefoil.h>

#include <array>
#include <cstdio>

#include "require.h"

using namespace trefoil;

namespace {

template <std::size_t kCount>
Tensor filled(const Context& context, const TensorInfo& info, const float (&values)[kCount]) {
  Tensor tensor(context, info);
  require(tensor.allocate());
  require(tensor.write(values, sizeof values));
  return tensor;
}

template <class Convolution, class PRelu>
void detect_edges(const Context& context) {
  const Tensor row = filled(context, TensorInfo({1, 1, 5, 1}, DataType::F32), {1, 1, 9, 9, 1});
  const Tensor difference = filled(context, TensorInfo({1, 1, 2, 1}, DataType::F32).as_constant(), {-1, 1});
  const Tensor slope = filled(context, TensorInfo({1}, DataType::F32).as_constant(), {0.25F});
  Tensor edges(context);

  Convolution convolution;
  PRelu prelu;
  require(convolution.configure(&row, &difference, /*bias=*/nullptr, &edges));  // gives `edges` its shape and type
  require(prelu.configure(&edges, &slope, /*output=*/nullptr));
  require(edges.allocate());

  require(convolution.run());
  require(prelu.run());

  std::array<float, 4> result{};
  require(edges.read(result.data(), sizeof result));  // waits for both
  std::printf("%g %g %g %g on %s\n", result[0], result[1], result[2], result[3], context.description());
}

}  // namespace

int main() {
  if (const Result<Context> opencl = Context::create(Backend::OpenCL); opencl.ok()) {
    detect_edges<CLConvolutionLayer, CLPReluLayer>(*opencl);
  } else {
    detect_edges<NEConvolutionLayer, NEPReluLayer>(require(Context::create(Backend::Cpu)));
  }
}
