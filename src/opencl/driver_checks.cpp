// The layers on which `trefoil devices --check` tries every kernel that needs a check.
#include "opencl/opencl_device.h"
#include "ops/checks.h"

namespace trefoil::opencl {
namespace {

class CheckList {
 public:
  explicit CheckList(OpenCLDevice& device) : device_(device) {}

  template <class Op>
  void add(const char* layer, const Op& op, ops::Inputs inputs, TensorInfo output) {
    if (!ops::infer(op, inputs, output).ok()) return;
    add(layer, inputs[0]->data_type(), ops::lower(op, inputs, output));
  }

  template <class Plan>
  void add(const char* layer, DataType type, const Plan& plan) {
    const bool loads_half = type == DataType::F16 && device_.capabilities().has_half;
    for (const Candidate<Plan>& candidate : cached_table(device_, kernel_table<Plan>)) {
      if (!(loads_half || is_specialised(candidate.name)) || !candidate.accepts(plan)) continue;
      const auto run = [&device = device_, &candidate, plan]() -> Status {
        TREFOIL_LET(kernel,
                    make_checked(
                        device, candidate.name, [&] { return make_candidate(candidate, plan); }, CaseMaker(plan)));
        const std::string& reason = kernel->fallback().reason;
        return reason.empty() ? Status() : Status(StatusCode::Unsupported, reason);
      };
      checks.push_back({candidate.name, type, layer, run});
    }
  }

  std::vector<DriverCheck> checks;

 private:
  OpenCLDevice& device_;
};

TensorInfo sample(const Shape& shape, DataType type) {
  if (!is_quantized(type)) return {shape, type};
  return {shape, type, {1, type == DataType::QASYMM8 ? 128 : 0}};
}

void add_convolutions(CheckList& list, DataType type) {
  constexpr std::int32_t kChannels = 64;
  const auto weights = [&](const Shape& shape) { return sample(shape, type).as_constant(); };
  const TensorInfo image = sample({1, 16, 16, kChannels}, type);
  const TensorInfo colours = sample({1, 16, 16, 3}, type);
  const TensorInfo output(type, image.quantization());
  const TensorInfo pointwise = weights({kChannels, 1, 1, kChannels});
  const TensorInfo window = weights({kChannels, 3, 3, kChannels});
  const TensorInfo first = weights({kChannels, 3, 3, 3});
  const TensorInfo depthwise = weights({1, 3, 3, kChannels});

  ops::FusedLayer residual{op::Convolution{}};
  residual.post_ops.push_back({op::Add{}, 3, image.quantization()});
  list.add("1x1", op::Convolution{}, {&image, &pointwise, nullptr}, output);
  list.add("1x1 and addition", residual, {&image, &pointwise, nullptr, &image}, output);
  list.add("3x3", op::Convolution{{}, Padding2D::same()}, {&image, &window, nullptr}, output);
  list.add("3x3 on 3 channels", op::Convolution{{2, 2}}, {&colours, &first, nullptr}, output);
  list.add("3x3 depthwise", op::DepthwiseConvolution{}, {&image, &depthwise, nullptr}, output);
}

void add_other_layers(CheckList& list, DataType type) {
  const TensorInfo image = sample({2, 16, 16, 16}, type);
  const TensorInfo output(type, image.quantization());
  list.add("batched product", op::MatMul{}, {&image, &image}, output);
  list.add("addition", op::Add{}, {&image, &image}, output);
  list.add("activation", Activation::hard_swish(), {&image}, output);
  list.add("pooling", op::Pooling{op::Pooling::Kind::Average, {3, 3}}, {&image}, output);
  list.add("resizing", op::Scale{{32, 32}}, {&image}, output);
  // Long enough for a work-group to share each.
  const TensorInfo rows = sample({4, 1000}, type);
  list.add("mean", op::ReduceMean{{1}}, {&rows}, output);
  list.add("softmax", op::Softmax{}, {&rows}, is_float(type) ? output : TensorInfo(type, 0x1p-8F));
  list.add("layer norm", ops::Normalize{}, {&rows, nullptr, nullptr}, output);
  list.add("maximum", ops::Reduce{Formula::Maximum, {1}}, {&rows}, output);
  list.add("top-k", ops::TopK{}, {&rows}, {});
}

void add_lstm(CheckList& list, DataType type) {
  const TensorInfo state = is_float(type) ? sample({1, 16}, type) : TensorInfo({1, 16}, type, 0x1p-7F);
  const TensorInfo cell = is_float(type) ? state : TensorInfo({1, 16}, DataType::QSYMM16, 0x1p-11F);
  const TensorInfo weights = sample({64, 16}, type);
  const TensorInfo* inputs[] = {&state, &weights, &weights, nullptr, &state, &cell};
  TensorInfo outputs[] = {state, state, cell};
  if (ops::infer(op::LSTM{}, inputs, outputs).ok()) list.add("LSTM", type, ops::lower(op::LSTM{}, inputs, outputs[0]));
}

}  // namespace

std::vector<DriverCheck> driver_checks(Device& device) {
  as_opencl(device).checks().ignore_stored_results();
  CheckList list(as_opencl(device));
  for (const DataType type : {DataType::F32, DataType::F16, DataType::QASYMM8_SIGNED, DataType::QASYMM8}) {
    add_convolutions(list, type);
    add_other_layers(list, type);
    add_lstm(list, type);
  }
  return std::move(list.checks);
}

std::string driver_version(Device& device) {
  const Driver& driver = as_opencl(device).driver();
  auto* id = query<cl_device_id>(driver.clGetCommandQueueInfo, device.queue(), CL_QUEUE_DEVICE);
  return join({query_text(driver.clGetDeviceInfo, id, CL_DEVICE_VENDOR), " ",
               query_text(driver.clGetDeviceInfo, id, CL_DRIVER_VERSION)});
}

}  // namespace trefoil::opencl
