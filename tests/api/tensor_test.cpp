#include "support/backend_test.h"

namespace trefoil::test {
namespace {

TEST(Descriptors, CountElementsAndStrides) {
  EXPECT_EQ(f32({2, 3, 4}).strides(), Dims({12, 4, 1}));
  EXPECT_EQ(f32({2, 3, 4}).byte_size(), 96U);
  EXPECT_EQ(f32({}).element_count(), 1U);
  EXPECT_EQ(f32({2, 0}).element_count(), 0U);
  EXPECT_FALSE(f32({2, 3}).with_strides({4, 1}).is_dense());
  EXPECT_EQ(f32({1, 3}).with_strides({9, 1}), f32({1, 3}));
}

TEST(Descriptors, KeepTheirOwnChannelScales) {
  float scales[] = {0.5F, 0.25F};
  const TensorInfo weights({2, 1}, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales));
  scales[1] = 7;
  EXPECT_EQ(weights.quantization(), QuantizationInfo::per_channel({0.5F, 0.25F}));
}

ON_EACH_BACKEND(Tensors);

TEST_P(Tensors, HoldWhatWasWritten) {
  Tensor x(context(), f32({2, 3}));
  EXPECT_FALSE(x.has_memory());
  ASSERT_OK(x.allocate());
  store(x, counting(6));
  ASSERT_OK(x.allocate());
  EXPECT_EQ(load(x), counting(6));
  EXPECT_EQ(x.buffer() != nullptr, GetParam() == Backend::OpenCL);
}

TEST_P(Tensors, MayBeEmptyOrScalar) {
  EXPECT_EQ(load(tensor(f32({3, 0}), {})), Values{});
  EXPECT_EQ(load(tensor(f32({}), {5})), Values{5});
}

TEST_P(Tensors, MapForReadingAndWriting) {
  Tensor x = tensor(int8({3}), {1, 2, 3});
  {
    const Result<Mapping> mapping = x.map();
    ASSERT_OK(mapping.status());
    auto* elements = static_cast<std::int8_t*>(mapping->get());
    EXPECT_EQ(elements[2], 3);
    elements[0] = -9;
  }
  EXPECT_EQ(load(x), Values({-9, 2, 3}));
}

TEST_P(Tensors, ImportAndSwapTheCallersMemory) {
  float first[] = {-1, 2};
  float second[] = {3, -4};
  Tensor x(context(), f32({2})), y(context());
  ASSERT_OK(configure<Activation>(&x, &y, Activation::relu()));
  ASSERT_OK(x.import_memory(first, sizeof first));
  EXPECT_EQ(run_into(y), Values({0, 2}));
  ASSERT_OK(x.import_memory(second, sizeof second));
  EXPECT_EQ(run_into(y), Values({3, 0}));
  store(x, {7, 8});
  ASSERT_OK(x.map().status());
  EXPECT_EQ(second[1], 8);
}

TEST_P(Tensors, ImportABufferOnlyOnOpenCL) {
  const Tensor owner = tensor(f32({2}), {1, 2});
  Tensor borrower(context(), f32({2})), too_large(context(), f32({3}));
  if (GetParam() == Backend::OpenCL) {
    ASSERT_OK(borrower.import_buffer(owner.buffer()));
    EXPECT_EQ(load(borrower), Values({1, 2}));
    EXPECT_REFUSED(too_large.import_buffer(owner.buffer()), "too small", "12");
  } else {
    EXPECT_REFUSED(borrower.import_buffer(owner.buffer()), "cl_mem");
  }
}

TEST_P(Tensors, ViewsShareMemoryAndKeepItAlive) {
  Tensor whole(context(), f32({2, 3}));
  Result<Tensor> row = whole.view(f32({3}), 12);
  ASSERT_OK(row.status());
  ASSERT_OK(whole.allocate());
  store(whole, counting(6));
  store(*row, {7, 8, 9});
  EXPECT_EQ(load(whole), Values({0, 1, 2, 7, 8, 9}));
  whole = Tensor();
  EXPECT_EQ(load(*row->view(f32({2}), 4)), Values({8, 9}));
}

TEST_P(Tensors, StridedViewsLookDenseToTheCaller) {
  const Tensor whole = tensor(f32({2, 3}), counting(6));
  EXPECT_EQ(load(*whole.view(f32({3, 2}).with_strides({1, 3}))), Values({0, 3, 1, 4, 2, 5}));
  Tensor column = *whole.view(f32({2}).with_strides({3}), 4);
  store(column, {-1, -2});
  EXPECT_EQ(load(whole), Values({0, -1, 2, 3, -2, 5}));
}

TEST_P(Tensors, LayersLeaveTheGapsOfStridedViewsAlone) {
  const Tensor source = tensor(f32({2, 3}), {-1, 2, -3, 4, -5, 6});
  const Tensor target = tensor(f32({2, 3}), Values(6, 99));
  const Tensor x = *source.view(f32({2, 2}).with_strides({3, 1}));
  Tensor y = *target.view(f32({2, 2}).with_strides({3, 1}), 4);
  ASSERT_OK(configure<Activation>(&x, &y, Activation::relu()));
  ASSERT_OK(layer.run());
  EXPECT_EQ(load(target), Values({99, 0, 2, 99, 4, 0}));
}

TEST_P(Tensors, RefuseBadDescriptors) {
  const auto allocate = [&](const TensorInfo& info) { return Tensor(context(), info).allocate(); };
  EXPECT_REFUSED(allocate({}), "shape", "data type");
  EXPECT_REFUSED(allocate(f32({2, -1})), "negative", "[2, -1]");
  EXPECT_REFUSED(allocate(f32({1, 1, 1, 1, 1, 1, 1, 1, 1})), "too many axes", "8");
  EXPECT_REFUSED(allocate(f32({65536, 65536})), "too large");
  EXPECT_REFUSED(allocate(f32({2, 2}).with_strides({1})), "one stride per axis");
  EXPECT_REFUSED(allocate(f32({2}).with_strides({-1})), "negative");
  EXPECT_REFUSED(allocate(int8({2}, 0)), "scale");
  EXPECT_REFUSED(allocate(int8({2}, 1, 128)), "zero point", "-128 to 127");
}

TEST_P(Tensors, RefuseBadTransfers) {
  float memory[4] = {};
  Tensor x(context(), f32({3}));
  EXPECT_REFUSED(x.read(memory, 12), "not allocated");
  EXPECT_REFUSED(x.map().status(), "not allocated");
  EXPECT_REFUSED(x.import_memory(memory, 8), "too small", "12");
  EXPECT_REFUSED(x.import_memory(reinterpret_cast<char*>(memory) + 1, 12), "misaligned");
  EXPECT_REFUSED(x.import_memory(nullptr, 12), "null");
  ASSERT_OK(x.allocate());
  EXPECT_REFUSED(x.write(memory, 16), "16", "12");
  EXPECT_REFUSED(x.write(nullptr, 12), "null");
  EXPECT_REFUSED(Tensor().allocate(), "no context");
}

TEST_P(Tensors, RefuseBadViews) {
  const Tensor x(context(), f32({3}));
  EXPECT_REFUSED(x.view(f32({3}), 4).status(), "leaves its tensor");
  EXPECT_REFUSED(x.view(f32({1}), SIZE_MAX).status(), "leaves its tensor");
  EXPECT_REFUSED(x.view(f32({2}).with_strides({3})).status(), "leaves its tensor");
  EXPECT_REFUSED(x.view(f32({1}), 2).status(), "misaligned");
  EXPECT_REFUSED(x.view(f32({1}))->allocate(), "view");
}

TEST(HostTensors, RefuseAWideViewOfMisalignedBytes) {
  alignas(4) char memory[13] = {};
  Tensor bytes(cpu_context(1), int8({12}));
  ASSERT_OK(bytes.import_memory(memory + 1, 12));
  Tensor floats = *bytes.view(f32({2}).with_strides({2}));
  float values[2];
  EXPECT_REFUSED(floats.read(values, sizeof values), "misaligned");
  EXPECT_REFUSED(floats.map().status(), "misaligned");
}

}  // namespace
}  // namespace trefoil::test
