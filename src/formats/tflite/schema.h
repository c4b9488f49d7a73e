// The fields of a .tflite file that Trefoil reads or writes, by table.
#pragma once

#include <trefoil/ops.h>

#include "formats/tflite/flat_table.h"

namespace trefoil::tflite::schema {

using Byte = Field<std::uint8_t>;  // also flags and enumerations
using Int = Field<std::int32_t>;
using Index = Field<std::uint32_t>;
using Position = Field<std::uint64_t>;

namespace model {
inline constexpr Index kVersion{0};
inline constexpr Reference kOperatorCodes{1}, kSubgraphs{2}, kDescription{3}, kBuffers{4}, kSignatures{7};
}  // namespace model

namespace signature {
inline constexpr Reference kInputs{0}, kOutputs{1}, kKey{2};
inline constexpr Index kSubgraph{4};
// Of each input and output.
inline constexpr Reference kName{0};
inline constexpr Index kTensor{1};
}  // namespace signature

namespace operator_code {
inline constexpr Field<std::int8_t> kShortCode{0};
inline constexpr Reference kCustomName{1};
inline constexpr Int kVersion{2}, kCode{3};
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
inline constexpr Reference kScales{2}, kZeroPoints{3}, kDetails{5};
inline constexpr Byte kDetailsKind{4};
inline constexpr Int kAxis{6};
}  // namespace quantization

namespace blockwise {
inline constexpr int kDetailsKind = 2;
inline constexpr Int kScales{0}, kZeroPoints{1}, kSize{2};  // the first two are tensors
inline constexpr Reference kShape{3};
}  // namespace blockwise

namespace sparsity {
inline constexpr Reference kOrder{0}, kBlockedAxes{1}, kLevels{2};
// Of each level.
inline constexpr Byte kIsCompressed{0}, kSegmentsKind{2}, kIndicesKind{4};
inline constexpr Int kExtent{1};
inline constexpr Reference kSegments{3}, kIndices{5};
// Of each of those lists.
inline constexpr int kUint16List = 2, kUint8List = 3;
inline constexpr Reference kValues{0};
}  // namespace sparsity

namespace node {
inline constexpr Index kCodeIndex{0};
inline constexpr Reference kInputs{1}, kOutputs{2}, kOptions{4}, kCustomOptions{5}, kIntermediates{8};
/// The first union of options is full, so newer operators use this one.
inline constexpr Reference kSecondOptions{12};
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
inline constexpr Byte kBiasType{6}, kTransposedBiasType{4};
}  // namespace conv

namespace conv3d {
inline constexpr Int kStrideZ{1}, kStrideX{2}, kStrideY{3};
inline constexpr Byte kActivation{4};
inline constexpr Int kDilationZ{5, 1}, kDilationX{6, 1}, kDilationY{7, 1};
}  // namespace conv3d

namespace depthwise {
inline constexpr Byte kActivation{4};
inline constexpr Int kMultiplier{3}, kDilationX{5, 1}, kDilationY{6, 1};
}  // namespace depthwise

namespace pool {
inline constexpr Int kWidth{3}, kHeight{4};
inline constexpr Byte kActivation{5};
}  // namespace pool

namespace dense {
inline constexpr Byte kActivation{0}, kIsShuffled{1}, kKeepDims{2}, kInputIsAsymmetric{3}, kBiasType{4};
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

namespace gather {
inline constexpr Int kAxis{0}, kBatchAxes{1};
}

namespace cumsum {
inline constexpr Byte kIsExclusive{0}, kIsBackwards{1};
}

namespace local_response {
inline constexpr Int kRadius{0};
inline constexpr Field<float> kBias{1}, kAlpha{2}, kBeta{3};
}  // namespace local_response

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

namespace composite {
inline constexpr Reference kName{0}, kAttributes{2};
}

namespace random {
inline constexpr Position kSeed{0}, kSecondSeed{1};
}

inline constexpr Byte kArithmeticActivation{0}, kReducerKeepDims{0}, kRnnActivation{0};
inline constexpr Byte kGeluIsByTanh{0}, kMirrorIsSymmetric{0}, kPositionType{0}, kSumOnlyShifts{1, 1};
inline constexpr Field<float> kSoftmaxBeta{0}, kLeakySlope{0};
inline constexpr Reference kReshapeShape{0}, kSqueezeAxes{0};
inline constexpr Int kPackAxis{1}, kUnpackAxis{1}, kOneHotAxis{0}, kBlockSize{0};
// The subgraphs of IF, WHILE, CALL_ONCE and STABLEHLO_COMPOSITE.
inline constexpr Int kThenGraph{0}, kElseGraph{1}, kConditionGraph{0}, kBodyGraph{1}, kCalledGraph{0},
    kDecomposition{1};

inline constexpr int kCallOnceOptionsKind = 103;

inline constexpr int kCustomOperator = 32, kIf = 118, kWhile = 119, kCallOnce = 129, kComposite = 206;
/// By code.
inline constexpr Activation kFusedActivations[] = {
    {}, Activation::relu(), Activation::clamp(-1, 1), Activation::relu6()};
inline constexpr int kTanh = 4;  // among activations
inline constexpr std::size_t kComplexType = 8, kResourceType = 13, kInt4Type = 17;

}  // namespace trefoil::tflite::schema
