// A kernel that ends with an error in its event.
#include <sys/wait.h>
#include <trefoil/tune.h>

#include <fstream>

#include "forwarding/fixture.h"
#include "opencl/driver.h"
#include "support/onnx_messages.h"

namespace trefoil::test {
namespace {

Model dense_then_softmax() {
  Graph graph;
  const Graph::Value x = graph.input("x", f32({1, 16}));
  const Graph::Value y = graph.add(op::FullyConnected{}, {x, scrambled_constant(graph, f32({16, 16}))});
  graph.output("y", graph.add(op::Softmax{}, {y}));
  return *graph.model();
}

// Gives the first failure of configuring, running and then waiting.
Status run_and(const std::function<Status(const Context&, Network&)>& wait, const NetworkOptions& options = {}) {
  const Context context = opencl_context();
  Network network;
  Status status = network.configure(context, dense_then_softmax(), options);
  if (status.ok()) status = network.run();
  return status.ok() ? wait(context, network) : status;
}

Status read_output(const Context& /*context*/, Network& network) {
  float values[16];
  return network.output(0).read(values, sizeof values);
}

void expect_device_error(const Status& status) {
  EXPECT_EQ(status.code(), StatusCode::DeviceError);
  EXPECT_REFUSED(status, faults().failing_kernel.c_str(), "CL_OUT_OF_RESOURCES");
}

// Holds back the queue until it goes, so that no kernel can end while it is being enqueued.
class Gate {
 public:
  explicit Gate(const Context& context) {
    auto* raw = opencl::query<cl_context>(cl_.clGetCommandQueueInfo, context.queue(), CL_QUEUE_CONTEXT);
    event_ = cl_.clCreateUserEvent(raw, nullptr);
    cl_.clEnqueueMarkerWithWaitList(context.queue(), 1, &event_, nullptr);
  }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() {
    cl_.clSetUserEventStatus(event_, CL_COMPLETE);
    cl_.clReleaseEvent(event_);
  }

 private:
  opencl::Driver cl_ = *opencl::Driver::open();
  cl_event event_;
};

TEST_F(FaultyDriver, EachWayOfWaitingReportsAFailedKernel) {
  using Wait = Status (*)(const Context&, Network&);
  const Wait map = [](const Context&, Network& network) { return network.output(0).map().status(); };
  const Wait finish = [](const Context& context, Network&) { return context.finish(); };
  const Wait profile = [](const Context&, Network& network) { return network.profile().status(); };
  faults().failing_kernel = "softmax";
  for (const Wait wait : {Wait{read_output}, map, finish, profile}) {
    const Context context = opencl_context();
    Network network;
    ASSERT_OK(network.configure(context, dense_then_softmax()));
    {
      const Gate gate(context);
      ASSERT_OK(network.run());
    }
    expect_device_error(wait(context, network));
    // Another thread may have been the one that was told.
    expect_device_error(read_output(context, network));
  }
}

TEST_F(FaultyDriver, AFailureIsReportedFromPackingMixedNetworksAndTuning) {
  ASSERT_OK(run_and(read_output));
  faults().failing_kernel = "pack";
  expect_device_error(run_and(read_output));

  faults().failing_kernel = "gemm";
  NetworkOptions mixed;
  mixed.runs_on_cpu = [](std::size_t index, auto&&...) { return index == 1; };
  expect_device_error(run_and([](const Context&, Network&) { return Status(); }, mixed));
  NetworkOptions timed;
  timed.place_by_timing = true;
  expect_device_error(run_and(read_output, timed));
  expect_device_error(tune(opencl_context(), dense_then_softmax(), {}).status());
}

TEST_F(FaultyDriver, ACompletionEventFailsWithTheKernelsBeforeIt) {
  const opencl::Driver cl = *opencl::Driver::open();
  for (const bool fails : {false, true}) {
    faults().failing_kernel = fails ? "gemm" : "";
    const Context context = opencl_context();
    Network network;
    ASSERT_OK(network.configure(context, dense_then_softmax()));
    auto gate = std::make_unique<Gate>(context);
    ASSERT_OK(network.run());
    const Result<cl_event> event = context.completion_event();
    ASSERT_OK(event.status());
    const auto state = [&] {
      return opencl::query<cl_int>(cl.clGetEventInfo, *event, CL_EVENT_COMMAND_EXECUTION_STATUS);
    };
    EXPECT_GT(state(), CL_COMPLETE);
    gate.reset();
    EXPECT_EQ(cl.clWaitForEvents(1, &*event) != CL_SUCCESS, fails);
    EXPECT_EQ(state() < CL_COMPLETE, fails);
    EXPECT_EQ(context.finish().ok(), !fails);
    cl.clReleaseEvent(*event);
  }
}

TEST_F(FaultyDriver, TheCommandExitsWithAFailure) {
  const std::string folder = TREFOIL_FORWARDING_FOLDER;
  std::ofstream(folder + "/softmax.onnx", std::ios::binary)
      << file_of(input("x", {1, 16}) + node("Softmax", {"x"}, "y") + output("y"));
  const auto exit_status = [&](const std::string& kernel) {
    std::string command = "cd '" + folder + "' && LD_LIBRARY_PATH=. TREFOIL_CACHE_DIR=cache TREFOIL_FAILING_KERNEL=";
    command += kernel + " '" TREFOIL_COMMAND "' bench --backend opencl --runs 1 softmax.onnx > /dev/null 2>&1";
    const int status = std::system(command.c_str());
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  };
  EXPECT_EQ(exit_status("none"), 0);
  EXPECT_EQ(exit_status("softmax"), 1);
}

}  // namespace
}  // namespace trefoil::test
