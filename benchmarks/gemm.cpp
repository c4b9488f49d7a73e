// Float matrix products on OpenCL: the row that `configure` takes, and CLBlast, as ROWSxCOLUMNSxDEPTH/KERNEL.
// Neither has a bias or an activation. Ours has packed its weights beforehand, as it has in a network.
#include "opencl/opencl.h"
#include "runtime/access.h"
#include "time_kernel.h"

namespace trefoil::benchmarks {
namespace {

struct Size {
  std::int32_t rows;
  std::int32_t columns;
  std::int32_t depth;
};

void add_product(const Context& context, Size size) {
  const auto [rows, columns, depth] = size;
  const op::FullyConnected dense;
  cli::StandardLayer layer{};
  layer.inputs = {TensorInfo({rows, depth}, DataType::F32), TensorInfo({columns, depth}, DataType::F32).as_constant()};
  layer.output = TensorInfo({rows, columns}, DataType::F32);
  layer.macs = std::int64_t{rows} * columns * depth;
  const FusedPlan plan{ops::lower(dense, {layer.inputs.data(), &layer.inputs[1], nullptr}, layer.output)};
  Device& device = *detail::Access::device(context);
  const std::vector<opencl::Choice> choices = opencl::candidate_choices(device, plan);
  for (const opencl::Choice& choice : choices) {
    if (choice.candidate != choices[0].candidate && choice.candidate != "clblast") continue;
    add_case(join({rows, "x", columns, "x", depth, "/", choice.candidate}), [=, &device](benchmark::State& state) {
      TREFOIL_LET(kernel, opencl::make_choice(device, plan, choice));
      return time_kernel(state, context, layer, *kernel);
    });
  }
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int argc, char** argv) {
  using trefoil::benchmarks::Size;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const trefoil::Result<trefoil::Context> context = trefoil::Context::create_opencl();
  if (!context.ok()) {
    std::fprintf(stderr, "%s\n", context.status().message());
    return 1;
  }
  benchmark::AddCustomContext("device", context->description());
  for (const Size size : {Size{3136, 144, 24}, Size{196, 512, 512}, Size{1, 1000, 1280}, Size{1024, 1024, 1024}}) {
    trefoil::benchmarks::add_product(*context, size);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
}
