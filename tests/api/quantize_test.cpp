// Quantising, comparing and evaluating from a program. The command's tests cover the layers and the files.
#include <gmock/gmock.h>

#include <cmath>

#include "support/backend_test.h"

namespace trefoil::test {
namespace {

Model line_model() {
  const float weights[] = {0.5F, -1, 2, 0.25F};
  Graph graph;
  const Graph::Value x = graph.input("x", f32({1, 2}));
  graph.output("y", graph.add(op::FullyConnected{Activation::relu()},
                              {x, graph.constant(f32({2, 2}), weights, sizeof weights)}));
  return *graph.model();
}

Status fill_circle(std::size_t index, LambdaOutputs inputs) {
  auto* x = static_cast<float*>(inputs[0].data);
  x[0] = std::cos(static_cast<float>(index));
  x[1] = std::sin(static_cast<float>(index));
  return {};
}

TEST(Quantize, AGraphWrittenInCodeBecomesAFile) {
  double done = 0;
  const Samples samples{50, fill_circle, [&](double fraction) { done = fraction; }};
  QuantizeOptions options;
  options.float_ports = true;
  const Context context = cpu_context(1);
  const Result<QuantizedModel> quantized = quantize_model(context, line_model(), samples, options);
  ASSERT_OK(quantized.status());
  EXPECT_EQ(done, 1);
  ASSERT_EQ(quantized->layers.size(), 1U);
  EXPECT_EQ(quantized->layers[0].output.data_type(), DataType::QASYMM8_SIGNED);

  const Result<Model> model = Model::from_memory(quantized->file.data(), quantized->file.size());
  ASSERT_OK(model.status());
  const Result<std::vector<LayerDifference>> layers =
      compare_layers({context, line_model()}, {context, *model}, samples);
  ASSERT_OK(layers.status());
  EXPECT_THAT(layers->back().sqnr_db, testing::AllOf(testing::Gt(35), testing::Lt(60)));
}

TEST(Quantize, SamplesMustExistAndMayCancel) {
  const Context context = cpu_context(1);
  EXPECT_REFUSED(quantize_model(context, line_model(), {0, fill_circle}).status(), "no samples");
  EXPECT_REFUSED(quantize_model(context, line_model(), {1}).status(), "fill");
  const auto cancel = [](std::size_t, LambdaOutputs) { return Status(StatusCode::Cancelled, "enough"); };
  EXPECT_EQ(quantize_model(context, line_model(), {1, cancel}).status().code(), StatusCode::Cancelled);
}

TEST(Quantize, OnlyCalibrationAndADemandedCosineNeedSamples) {
  const Context context = cpu_context(1);
  QuantizeOptions options;
  options.scheme = QuantizeOptions::Scheme::DynamicInt8;
  ASSERT_OK(quantize_model(context, line_model(), {}, options).status());
  options.min_cosine = 0.9;
  EXPECT_REFUSED(quantize_model(context, line_model(), {}, options).status(), "no samples");
}

TEST(Quantize, SamplesAreAskedForOnlyAsFloats) {
  const auto fill = [](std::size_t index, LambdaOutputs inputs) {
    return inputs[0].info->data_type() == DataType::F32 ? fill_circle(index, inputs)
                                                        : Status(StatusCode::Cancelled, "not floats");
  };
  ASSERT_OK(quantize_model(cpu_context(1), line_model(), {50, fill}).status());
}

TEST(Evaluation, CountsRanksAndConfusions) {
  std::uint32_t confusion[9] = {7};
  Evaluation evaluation;
  const std::int8_t scores[] = {-5, 9, 9};
  EXPECT_REFUSED(evaluation.add(scores, 0), "not configured");
  EXPECT_REFUSED(evaluation.configure(2, 1, confusion), "classes * classes");
  ASSERT_OK(evaluation.configure(3, 2, confusion));
  for (const std::size_t true_class : {0, 1, 2}) ASSERT_OK(evaluation.add(scores, true_class));
  EXPECT_REFUSED(evaluation.add(scores, 3), "true class");
  EXPECT_EQ(evaluation.samples(), 3U);
  EXPECT_EQ(evaluation.top_1(), 1U);
  EXPECT_EQ(evaluation.top_k(), 2U);
  EXPECT_THAT(confusion, testing::ElementsAre(0, 1, 0, 0, 1, 0, 0, 1, 0));
}

}  // namespace
}  // namespace trefoil::test
