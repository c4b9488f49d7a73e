// What `place_by_timing` gains from a GPU that is as fast as one CPU thread. The GPU is simulated: its queue, events
// and memory are those of a real OpenCL driver for CPUs, such as PoCL, but no kernel runs, and the outputs mean
// nothing. A convolution sleeps for a time in proportion to its work-items, which is set so that the device alone takes
// as long as the CPU alone.
#include <dlfcn.h>
#include <trefoil/trefoil.h>

#include <cstdio>
#include <thread>

#include "core/error.h"
#include "graph/stopwatch.h"
#include "opencl/opencl_device.h"
#include "runtime/access.h"

namespace trefoil::benchmarks {
namespace {

double ms_per_item = 0;
double items_enqueued = 0;

cl_int enqueue_sleep(cl_command_queue queue, cl_kernel kernel, cl_uint /*dimensions*/, const std::size_t* /*offset*/,
                     const std::size_t* global, const std::size_t* /*local*/, cl_uint count, const cl_event* after,
                     cl_event* event) {
  static void* const loader = dlopen("libOpenCL.so.1", RTLD_NOW);
  static const auto enqueue_native =
      reinterpret_cast<decltype(&clEnqueueNativeKernel)>(dlsym(loader, "clEnqueueNativeKernel"));
  static const auto kernel_info = reinterpret_cast<decltype(&clGetKernelInfo)>(dlsym(loader, "clGetKernelInfo"));
  const auto sleep = [](void* ms) {
    std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(*static_cast<double*>(ms)));
  };
  const bool is_convolution = opencl::query_text(kernel_info, kernel, CL_KERNEL_FUNCTION_NAME) == "gemm";
  const double items = is_convolution ? static_cast<double>(global[0] * global[1]) : 0;
  items_enqueued += items;
  double ms = items * ms_per_item;
  return enqueue_native(queue, sleep, &ms, sizeof ms, 0, nullptr, nullptr, count, after, event);
}

Result<Context> simulated_gpu(bool shares_memory) {
  TREFOIL_LET(connection, opencl::connect(nullptr));
  connection.driver.clEnqueueNDRangeKernel = enqueue_sleep;
  connection.capabilities.shares_host_memory &= shares_memory;
  return detail::Access::context(
      std::make_shared<opencl::OpenCLDevice>(std::move(connection), ContextOptions{/*threads=*/1}, opencl::Tuning()));
}

// Chains of 3x3 convolutions on one image, and the product of their results.
Result<Model> convolutions(int branches, int depth, std::int32_t side, std::int32_t channels) {
  Graph graph;
  const Graph::Value image = graph.input("image", TensorInfo({1, side, side, channels}, DataType::F32));
  const TensorInfo filters({channels, 3, 3, channels}, DataType::F32);
  const std::vector<float> weights(filters.element_count(), 0.001F);
  op::Convolution convolution{{}, Padding2D::same()};
  convolution.method = op::Convolution::Method::Direct;
  Graph::Value result;
  for (int branch = 0; branch < branches; ++branch) {
    Graph::Value x = image;
    for (int i = 0; i < depth; ++i)
      x = graph.add(convolution, {x, graph.constant(filters, weights.data(), filters.byte_size())});
    result = branch == 0 ? x : graph.add(op::Multiply{}, {result, x});
  }
  graph.output("result", result);
  return graph.model();
}

Result<double> time_ms(const Context& context, Network& network) {
  const std::vector<float> zeros(network.input(0).info().element_count());
  TREFOIL_TRY(network.input(0).write(zeros.data(), zeros.size() * sizeof(float)));
  return graph::least_ms(*detail::Access::device(context), 20, [&] { return network.run(); });
}

Status compare(const char* name, const Result<Model>& model, bool shares_memory) {
  TREFOIL_TRY(model.status());
  TREFOIL_LET(cpu, Context::create(Backend::Cpu, {/*threads=*/1}));
  TREFOIL_LET(gpu, simulated_gpu(shares_memory));
  Network on_cpu, on_gpu, on_both;
  TREFOIL_TRY(on_cpu.configure(cpu, *model));
  TREFOIL_LET(cpu_ms, time_ms(cpu, on_cpu));

  ms_per_item = 0;
  TREFOIL_TRY(on_gpu.configure(gpu, *model));
  items_enqueued = 0;
  TREFOIL_TRY(on_gpu.run());
  ms_per_item = cpu_ms / items_enqueued;
  TREFOIL_LET(gpu_ms, time_ms(gpu, on_gpu));

  NetworkOptions options;
  options.place_by_timing = true;
  TREFOIL_TRY(on_both.configure(gpu, *model, options));
  TREFOIL_LET(both_ms, time_ms(gpu, on_both));
  int moved = 0, divided = 0;
  for (const Network::Node& node : on_both.nodes()) {
    moved += node.backend == Backend::Cpu ? 1 : 0;
    divided += node.cpu_share > 0 ? 1 : 0;
  }
  std::printf("| %s | %s | %.1f | %.1f | %.1f | %.2f | %d on the CPU, %d divided |\n", name,
              shares_memory ? "shared" : "copied", cpu_ms, gpu_ms, both_ms, both_ms / std::min(cpu_ms, gpu_ms), moved,
              divided);
  return {};
}

Status compare_all() {
  std::puts(
      "| Network | Arena | CPU, ms | Simulated GPU, ms | Both, ms | Of the faster | Nodes "
      "|\n|---|---|--:|--:|--:|--:|---|");
  for (const bool shares_memory : {true, false}) {
    TREFOIL_TRY(compare("two branches of four convolutions", convolutions(2, 4, 56, 64), shares_memory));
    TREFOIL_TRY(compare("one large convolution", convolutions(1, 1, 112, 128), shares_memory));
  }
  return {};
}

}  // namespace
}  // namespace trefoil::benchmarks

int main() {
  const trefoil::Status status = trefoil::benchmarks::compare_all();
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
