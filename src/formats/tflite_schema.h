// The fields of a .tflite file that Trefoil reads, by table.
#pragma once

#include "formats/flat_table.h"

namespace trefoil::tflite::schema {

using Byte = Field<std::uint8_t>;  // also flags and enumerations
using Int = Field<std::int32_t>;
using Index = Field<std::uint32_t>;
using Position = Field<std::uint64_t>;

namespace model {
inline constexpr Index kVersion{0};
inline constexpr Reference kOperatorCodes{1}, kSubgraphs{2}, kBuffers{4};
}  // namespace model

namespace operator_code {
inline constexpr Field<std::int8_t> kShortCode{0};
inline constexpr Reference kCustomName{1};
inline constexpr Int kCode{3};
}  // namespace operator_code

namespace buffer {
inline constexpr Reference kData{0};
inline constexpr Position kFileOffset{1}, kSize{2};
}  // namespace buffer

namespace subgraph {
inline constexpr Reference kTensors{0}, kInputs{1}, kOutputs{2}, kOperators{3};
}

namespace tensor {
inline constexpr Reference kShape{0}, kName{3}, kQuantization{4}, kSparsity{6};
inline constexpr Byte kType{1}, kIsVariable{5}, kHasRank{8};
inline constexpr Index kBuffer{2}, kExternalBuffer{10};
}  // namespace tensor

namespace quantization {
inline constexpr Reference kScales{2}, kZeroPoints{3};
inline constexpr Byte kDetailsKind{4};
inline constexpr Int kAxis{6};
}  // namespace quantization

namespace node {
inline constexpr Index kCodeIndex{0};
inline constexpr Reference kInputs{1}, kOutputs{2}, kOptions{4}, kCustomOptions{5}, kIntermediates{8};
inline constexpr Byte kOptionsKind{3};
inline constexpr Position kCustomOptionsOffset{9}, kCustomOptionsSize{10};
}  // namespace node

// The options of builtin operators.

/// The start of those of every convolution and pool.
namespace window {
inline constexpr Byte kIsValidPadding{0};
inline constexpr Int kStrideX{1}, kStrideY{2};
}  // namespace window

namespace conv {
inline constexpr Byte kActivation{3};  // of a transposed one too
inline constexpr Int kDilationX{4, 1}, kDilationY{5, 1};
}  // namespace conv

namespace depthwise {
inline constexpr Byte kActivation{4};
inline constexpr Int kDilationX{5, 1}, kDilationY{6, 1};
}  // namespace depthwise

namespace pool {
inline constexpr Int kWidth{3}, kHeight{4};
inline constexpr Byte kActivation{5};
}  // namespace pool

namespace dense {
inline constexpr Byte kActivation{0}, kIsShuffled{1}, kKeepDims{2};
}

namespace matmul {
inline constexpr Byte kTransposeA{0}, kTransposeB{1};
}

namespace concatenation {
inline constexpr Int kAxis{0};
inline constexpr Byte kActivation{1};
}  // namespace concatenation

namespace bilinear {
inline constexpr Byte kAlignCorners{2}, kHalfPixel{3};
}

namespace nearest {
inline constexpr Byte kAlignCorners{0}, kHalfPixel{1};
}

namespace strided_slice {
inline constexpr Index kOpenBegin{0}, kOpenEnd{1}, kEllipsis{2}, kNewAxis{3}, kDropAxis{4};  // a bit per entry
inline constexpr Byte kEndIsLength{5};
}  // namespace strided_slice

namespace lstm {
inline constexpr Byte kActivation{0}, kTimeMajor{3}, kIsDiagonal{5};
inline constexpr Field<float> kCellClip{1}, kProjectionClip{2};
}  // namespace lstm

namespace sequence_rnn {
inline constexpr Byte kTimeMajor{0}, kActivation{1};
}

namespace svdf {
inline constexpr Int kRank{0};
inline constexpr Byte kActivation{1};
}  // namespace svdf

namespace var_handle {
inline constexpr int kOptionsKind = 111;
inline constexpr Reference kContainer{0}, kName{1};
}  // namespace var_handle

inline constexpr Byte kArithmeticActivation{0}, kMeanKeepDims{0}, kRnnActivation{0};
inline constexpr Field<float> kSoftmaxBeta{0}, kLeakySlope{0};
inline constexpr Reference kReshapeShape{0}, kSqueezeAxes{0};
inline constexpr Int kPackAxis{1}, kCalledGraph{0};

inline constexpr int kCustomOperator = 32, kCallOnce = 129;
inline constexpr int kTanh = 4;  // among activations
inline constexpr std::size_t kResourceType = 13;

}  // namespace trefoil::tflite::schema
