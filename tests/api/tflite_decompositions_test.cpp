// What the command cannot show of the operators in tests/cli/test_tflite_operators.py.
#include <flatbuffers/flexbuffers.h>

#include "support/backend_test.h"
#include "support/heap_counter.h"
#include "support/model_builder.h"

namespace trefoil::test {
namespace {

ON_EACH_BACKEND(TfliteDecompositions);

TEST_P(TfliteDecompositions, FollowAResize) {
  ModelBuilder builder;
  const int x = builder.input(f32({3}));
  const int mirrored = builder.node(Opcode::MirrorPad, {x, builder.integers({1, 1})}, f32({5}));
  const int length = builder.node(Opcode::ShapeOf, {x}, TensorInfo({1}, DataType::S32));
  const int sevens = builder.node(Opcode::Tile, {builder.constant(f32({1}), {7}), length}, f32({3}));
  const int zeros = builder.node(Opcode::ZerosLike, {x}, f32({3}));
  Network network;
  ASSERT_OK(network.configure(context(), builder.model({mirrored, sevens, zeros})));

  for (const Values& expected : {Values{2, 1, 2, 3, 2}, Values{1, 1, 1}, Values{2, 1, 2, 3, 4, 3}}) {
    const std::size_t count = expected.size() - 2;
    ASSERT_OK(network.resize({{static_cast<std::int32_t>(count)}}));
    store(network.input(0), counting(count, 1));
    ASSERT_OK(network.run());
    EXPECT_EQ(load(network.output(0)), expected);
    EXPECT_EQ(load(network.output(1)), Values(count, 7));
    EXPECT_EQ(load(network.output(2)), Values(count, 0));
  }
}

// Three anchors, of which the first two coincide.
Model detector(bool by_class, std::int32_t classes = 2) {
  flexbuffers::Builder options;
  options.Map([&] {
    for (const char* key : {"y_scale", "x_scale", "h_scale", "w_scale"}) options.Float(key, 1);
    for (const char* key : {"nms_score_threshold", "nms_iou_threshold"}) options.Float(key, 0.5F);
    options.Int("num_classes", classes);
    options.Int("max_detections", 3);
    options.Int("max_classes_per_detection", 1);
    options.Bool("use_regular_nms", by_class);
  });
  options.Finish();
  ModelBuilder builder;
  const int codes = builder.constant(f32({1, 3, 4}), Values(12, 0));
  const int scores = builder.input(f32({1, 3, classes}));
  const int anchors = builder.constant(f32({3, 4}), {1, 1, 2, 2, 1, 1, 2, 2, 5, 5, 2, 2});
  return builder.model(builder.custom_with_outputs("TFLite_Detection_PostProcess", {codes, scores, anchors},
                                                   {f32({1, 3, 4}), f32({1, 3}), f32({1, 3}), f32({1})},
                                                   options.GetBuffer()));
}

TEST(Detection, SuppressesOverlapsWithoutAllocating) {
  for (const bool by_class : {false, true}) {
    Network network;
    ASSERT_OK(network.configure(*Context::create_reference(), detector(by_class)));
    store(network.input(0), {4, 0, 0, 3, 2, 0});
    const std::int64_t before = heap_counts().allocations;
    const Status status = network.run();
    EXPECT_EQ(heap_counts().allocations, before);
    ASSERT_OK(status);
    EXPECT_EQ(load(network.output(2)), by_class ? Values({4, 3, 2}) : Values({4, 2, 0}));
  }
}

TEST(Detection, CountsItsListsInTheTotal) {
  NetworkOptions options;
  options.limits = Limits{1 << 30, /*total_bytes=*/1 << 20};
  EXPECT_OK(Network::validate(detector(false), options));
  EXPECT_REFUSED(Network::validate(detector(false, 1 << 20), options), "limit on total bytes");
}

TEST(Detection, GivesWayToTheAppsOwn) {
  NetworkOptions options;
  options.custom_operators["TFLite_Detection_PostProcess"] = [](auto) {
    return op::Lambda{[](LambdaInputs, LambdaOutputs, void*) { return Status(StatusCode::Unsupported, "the app's"); }};
  };
  Network network;
  ASSERT_OK(network.configure(*Context::create_reference(), detector(false), options));
  store(network.input(0), Values(6, 0));
  EXPECT_REFUSED(network.run(), "the app's");
}

}  // namespace
}  // namespace trefoil::test
