#include <gmock/gmock.h>

#include "core/error.h"
#include "support/backend_test.h"
#include "support/model_builder.h"

namespace trefoil::test {
namespace {

using testing::HasSubstr;

ON_OPENCL(Tune);

Model pointwise_model() {
  ModelBuilder builder;
  const ModelBuilder::Ids inputs{builder.input(int8({1, 90, 8, 5})),
                                 builder.constant(int8({20, 1, 1, 5}), counting(100)), -1};
  return builder.model({builder.node(Opcode::Conv, inputs, int8({1, 90, 8, 20}, 200), Options::conv({}))});
}

Result<Context> tuned_with(const std::string& text) {
  ContextOptions options;
  options.tuning = text;
  return Context::create_opencl(options);
}

std::string kernel_with(const std::string& text) {
  Network network;
  EXPECT_OK(network.configure(*tuned_with(text), pointwise_model()));
  return network.nodes().empty() ? "" : network.nodes()[0].kernel;
}

TEST_P(Tune, TriesEveryCandidateAndItsResultIsObeyed) {
  TuneProgress last;
  TuneOptions options;
  options.seconds = 1e6;
  options.progress = [&](const TuneProgress& progress) {
    EXPECT_GE(progress.fraction, last.fraction);
    last = progress;
    return true;
  };
  const Result<std::string> text = tune(context(), pointwise_model(), options);
  ASSERT_OK(text.status());
  EXPECT_EQ(last.fraction, 1);
  EXPECT_GT(last.trials, 7);
  EXPECT_EQ(last.rejected, 0);
  EXPECT_THAT(*text, HasSubstr(" " + kernel_with(*text) + " "));

  const std::string head = text->substr(0, text->find(" cl_"));
  EXPECT_EQ(kernel_with(head + " cl_gemm_1x4 2 2"), "cl_gemm_1x4");
  EXPECT_EQ(kernel_with("\xEF\xBB\xBF" + head + " cl_gemm_4x4 1024 1024\r\n# a remark\r\n"), "cl_gemm_4x4");
  // Rows that do not exist here, or do not fit the layer.
  EXPECT_EQ(kernel_with(head + " cl_future 2 2"), kernel_with(""));
  EXPECT_EQ(kernel_with(head + " cl_winograd_4x4 2 2"), kernel_with(""));
}

TEST_P(Tune, ReadsAndKeepsAnyLineEnds) {
  TuneOptions options;
  options.progress = [](const TuneProgress& progress) { return progress.trials < 2; };
  const Result<std::string> plain = tune(context(), pointwise_model(), options);
  ASSERT_OK(plain.status());
  for (const char* end : {"\r", "\r\n"}) {
    std::string text = "\xEF\xBB\xBF";
    for (const char letter : "# before\n" + plain->substr(0, plain->find(" cl_")) + " cl_gemm_1x4 2 2  # after\n") {
      text += letter == '\n' ? end : std::string(1, letter);
    }
    EXPECT_EQ(kernel_with(text), "cl_gemm_1x4");
    const Result<Context> given = tuned_with(text);
    ASSERT_OK(given.status());
    const Result<std::string> again = tune(*given, pointwise_model(), options);
    ASSERT_OK(again.status());
    EXPECT_EQ(again->substr(0, again->find(" cl_")), text.substr(0, text.find(" cl_")));
    EXPECT_EQ(again->substr(again->find("  # after")), text.substr(text.find("  # after")));
  }
}

TEST_P(Tune, StopsWhenAskedAndKeepsWhatItWasGiven) {
  const Result<Context> given = tuned_with("trefoil tuning 1\ndevice Another  GPU\nlayer something cl_gemm_1x4 4 2\n");
  ASSERT_OK(given.status());
  int trials = 0;
  TuneOptions options;
  options.progress = [&](const TuneProgress& progress) { return (trials = progress.trials) < 2; };
  const Result<std::string> text = tune(*given, pointwise_model(), options);
  ASSERT_OK(text.status());
  EXPECT_EQ(trials, 2);
  EXPECT_THAT(*text, HasSubstr("device Another  GPU\nlayer something cl_gemm_1x4 4 2\n"));
  EXPECT_THAT(*text, HasSubstr("layer QASYMM8_SIGNED,n1,i90x8x5,o90x8x20,k1x1,s1x1,d1x1,g1 "));
}

// Tunes one function, and gives the text up to the kernel of its only layer.
template <class Op>
std::string tuned_head(const Context& context, const Op& op, Span<const TensorInfo* const> inputs,
                       const TensorInfo& output = {}) {
  TuneProgress last;
  TuneOptions options;
  options.seconds = 1e6;
  options.progress = [&](const TuneProgress& progress) { return (last = progress).trials < 5; };
  const Result<std::string> text = tune(context, op, inputs, output, options);
  EXPECT_OK(text.status());
  EXPECT_EQ(last.trials, 5);
  EXPECT_EQ(last.rejected, 0);
  return text.ok() ? text->substr(0, text->find(" cl_")) : "";
}

TEST_P(Tune, ADepthwiseFunctionTakesWhatWasTunedForItsDescriptors) {
  const TensorInfo image = int8({1, 12, 12, 32});
  const TensorInfo weights = int8({1, 3, 3, 32}).as_constant();
  const TensorInfo bias = TensorInfo({32}, DataType::S32).as_constant();
  const TensorInfo output(kInt8, 400);
  const std::string head = tuned_head(context(), op::DepthwiseConvolution{}, {&image, &weights, &bias}, output);
  for (const std::string kernel : {"cl_depthwise_4x4", "cl_depthwise_sliding_2x4"}) {
    experimental::CLDepthwiseConvolutionLayer layer;
    TensorInfo result = output;
    ASSERT_OK(layer.configure(*tuned_with(join({head, " ", kernel, " 2 2"})), &image, &weights, &bias, &result));
    EXPECT_EQ(layer.kernel(), kernel);
  }
}

TEST_P(Tune, ALowBitLayerIsTunedForAnyNumberOfRows) {
  const op::LowBitFullyConnected op{4, 32, /*may_quantize_input=*/true};
  const TensorInfo input = f32({9, 128});
  const TensorInfo weights = TensorInfo({70, 64}, DataType::U8).as_constant();
  const TensorInfo scales = f32({70, 4}).as_constant();
  const TensorInfo zero_points = TensorInfo({70, 4}, DataType::U8).as_constant();
  const std::string head = tuned_head(context(), op, {&input, &weights, &scales, &zero_points});
  const TensorInfo longer = f32({20, 128});
  for (const std::string kernel : {"cl_low_bit_dense", "cl_low_bit_dense_1x1"}) {
    experimental::CLLowBitFullyConnectedLayer layer;
    TensorInfo result;
    ASSERT_OK(layer.configure(*tuned_with(join({head, " ", kernel, " 4 1"})), &longer, &weights, &scales, &zero_points,
                              nullptr, &result, op));
    EXPECT_EQ(layer.kernel(), kernel);
  }
}

TEST_P(Tune, AttentionIsTunedForAnyNumberOfKeys) {
  const TensorInfo query = f32({1, 8, 1, 64});
  const TensorInfo keys = f32({1, 2, 30, 64});
  const std::string head = tuned_head(context(), op::Attention{}, {&query, &keys, &keys});
  const TensorInfo more = f32({1, 2, 31, 64});
  for (const std::string kernel : {"cl_attention", "cl_attention_4x16"}) {
    experimental::CLAttentionLayer layer;
    TensorInfo result;
    ASSERT_OK(layer.configure(*tuned_with(join({head, " ", kernel, " 1 4"})), &query, &more, &more, nullptr, &result));
    EXPECT_EQ(layer.kernel(), kernel);
  }
}

TEST_P(Tune, RefusesWhatItCannotUse) {
  const TensorInfo rows = f32({2, 8});
  const TensorInfo weights = f32({4, 5}).as_constant();
  const TensorInfo empty;
  EXPECT_REFUSED(tune(context(), op::FullyConnected{}, {&rows, &weights}).status(), "rows of 5");
  EXPECT_REFUSED(tune(context(), op::FullyConnected{}, {&rows, &empty}).status(), "input 1");
  EXPECT_REFUSED(tune(cpu_context(1), pointwise_model()).status(), "only an OpenCL context");
  EXPECT_REFUSED(tune(context(), pointwise_model(), {0}).status(), "positive");
  EXPECT_REFUSED(tuned_with("/data/tuning.txt").status(), "not a tuning file");
  EXPECT_REFUSED(tuned_with("trefoil tuning 2\n").status(), "it is 2");
  EXPECT_REFUSED(tuned_with("trefoil tuning 1\nlayer a b 1 1\n").status(), "line 2");
  for (const char* line : {"layer a b 0 1", "layer a b -1 1", "layer a b 1", "layer a b 1 1 1", "other"}) {
    EXPECT_REFUSED(tuned_with(std::string("trefoil tuning 1\ndevice d\n") + line).status(), "line 3");
  }
}

}  // namespace
}  // namespace trefoil::test
