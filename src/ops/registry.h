// The lists of operators and of plans. A line here is the only registration that either needs.
//
// They are X macros: a list calls the macro that it is given once for each line. That lets one list drive declarations
// and explicit instantiations, which a list of types cannot. What a new line still lacks, such as a backend's kernel
// table or the tests' random layers, is then named by the compiler or the linker.
#pragma once

#include <type_traits>

#include "ops/camera.h"
#include "ops/fused_layer.h"
#include "ops/general.h"
#include "ops/linear_attention.h"
#include "ops/planar_convolution.h"
#include "ops/recurrent.h"
#include "ops/scaled_integers.h"
#include "ops/traits.h"
#include "ops/transformer.h"

// clang-format off

/// X(namespace, name, Sharing, properties), of which traits.h explains the last two. Applications name these
/// operators, on the host and in firmware.
#define TREFOIL_PUBLIC_OPERATORS(X)                                                          \
  X(trefoil, Activation,           Elementwise, kRescales)                                   \
  X(op,      Add,                  Elementwise, kArithmetic | kFusesClamp | kRescales)       \
  X(op,      Add2D,                Elementwise, 0)                                           \
  X(op,      Cast,                 Elementwise, 0)                                           \
  X(op,      Concatenate,          Never,       kMoves)                                      \
  X(op,      Convolution,          Never,       kMatrixProduct | kHasWeights | kFusesClamp)  \
  X(op,      Deconvolution,        Never,       kMatrixProduct | kHasWeights | kFusesClamp)  \
  X(op,      DepthwiseConvolution, Never,       kMatrixProduct | kHasWeights | kFusesClamp)  \
  X(op,      Dequantize,           Elementwise, 0)                                           \
  X(op,      ExpandDims,           SameBytes,   kMoves)                                      \
  X(op,      FullyConnected,       Never,       kMatrixProduct | kHasWeights | kFusesClamp)  \
  X(op,      GRU,                  Never,       kRecurrent)                                  \
  X(op,      Lambda,               Never,       kStaysOnHost)                                \
  X(op,      LSTM,                 Never,       kRecurrent)                                  \
  X(op,      MatMul,               Never,       kMatrixProduct | kRescales)                  \
  X(op,      Multiply,             Elementwise, kArithmetic | kFusesClamp | kRescales)       \
  X(op,      Pad,                  Never,       kMoves)                                      \
  X(op,      Permute,              Never,       kMoves)                                      \
  X(op,      Pooling,              Never,       kFusesClamp)                                 \
  X(op,      PRelu,                Elementwise, kRescales)                                   \
  X(op,      Quantize,             Elementwise, 0)                                           \
  X(op,      ReduceMean,           Never,       kRescales)                                   \
  X(op,      Reshape,              SameBytes,   kMoves)                                      \
  X(op,      RNN,                  Never,       kRecurrent)                                  \
  X(op,      Scale,                Never,       0)                                           \
  X(op,      Softmax,              Never,       kRescales)                                   \
  X(op,      StridedSlice,         Never,       kMoves)                                      \
  X(op,      Subtract,             Elementwise, kArithmetic | kFusesClamp | kRescales)       \
  X(op,      SVDF,                 Never,       kRecurrent)

/// The same for those that applications name only on the host.
#define TREFOIL_HOST_OPERATORS(X)                                                            \
  X(op,      CameraToTensor,       Never,       0)

/// The same for those that only importers, decompositions and passes make.
#define TREFOIL_INTERNAL_OPERATORS(X)                                                        \
  X(ops,     Attention,            Never,       kOnlyF32)                                    \
  X(ops,     Broadcast,            Never,       kMoves)                                      \
  X(ops,     CumulativeSum,        Never,       0)                                           \
  X(ops,     Evaluate,             Elementwise, 0)                                           \
  X(ops,     ExtendedLstm,         Never,       kRecurrent | kStaysOnHost)                   \
  X(ops,     FusedLayer,           Never,       0)                                           \
  X(ops,     Gather,               Never,       kMoves)                                      \
  X(ops,     IntegerProduct,       Never,       0)                                           \
  X(ops,     LinearAttention,      Never,       kRecurrent | kOnlyF32)                       \
  X(ops,     LowBitFullyConnected, Never,       kOnlyF32 | kFusesClamp)                      \
  X(ops,     Normalize,            Never,       0)                                           \
  X(ops,     PlanarConvolution,    Never,       0)                                           \
  X(ops,     Reduce,               Never,       0)                                           \
  X(ops,     ReduceSum,            Never,       kRescales)                                   \
  X(ops,     Requantize,           Never,       0)                                           \
  X(ops,     RotaryEmbedding,      Never,       kOnlyF32)                                    \
  X(ops,     Scatter,              Never,       0)                                           \
  X(ops,     Tabulate,             Elementwise, 0)                                           \
  X(ops,     TopK,                 Never,       0)                                           \
  X(ops,     WideSoftmax,          Never,       0)

/// X(plan). These can occur in a model's file, and so in compiled firmware.
#define TREFOIL_MODEL_PLANS(X)     \
  X(AttentionPlan)                 \
  X(BinaryPlan)                    \
  X(ConvolutionPlan)               \
  X(CumulativeSumPlan)             \
  X(FormulaPlan)                   \
  X(GatherPlan)                    \
  X(LowBitDensePlan)               \
  X(MapPlan)                       \
  X(MatMulPlan)                    \
  X(MeanPlan)                      \
  X(NormalizePlan)                 \
  X(PoolPlan)                      \
  X(ReducePlan)                    \
  X(ResizePlan)                    \
  X(RotaryPlan)                    \
  X(ScatterPlan)                   \
  X(SoftmaxPlan)                   \
  X(TopKPlan)

// clang-format on

/// Each has a reference candidate and a kernel table on every backend, which the kernel tests compare.
#define TREFOIL_PRIMITIVE_PLANS(X) TREFOIL_MODEL_PLANS(X) X(CameraPlan)

/// All that firmware runs, with the plans of layers with state, whose tables on the CPU are in cpu/stateful.h.
#define TREFOIL_PLANS(X) \
  TREFOIL_MODEL_PLANS(X) X(ExtendedLstmPlan) X(LinearAttentionPlan) X(RecurrentPlan) X(RequantizePlan) X(SvdfPlan)

namespace trefoil::ops {

template <class Op>
constexpr Traits traits_of() = delete;

#define TREFOIL_DEFINE_TRAITS(space, Op, sharing, properties) \
  template <>                                                 \
  constexpr Traits traits_of<space::Op>() {                   \
    return {#Op, Sharing::sharing, properties};               \
  }
TREFOIL_PUBLIC_OPERATORS(TREFOIL_DEFINE_TRAITS)
TREFOIL_HOST_OPERATORS(TREFOIL_DEFINE_TRAITS)
TREFOIL_INTERNAL_OPERATORS(TREFOIL_DEFINE_TRAITS)
#undef TREFOIL_DEFINE_TRAITS

/// The one plan that `lower` returns.
template <class Op>
using PlanOf = decltype(ops::lower(std::declval<Op>(), Inputs(), TensorInfo()));

/// Whether `lower` gives several maps to a MapSink instead.
template <class Op, class = void>
inline constexpr bool kLowersToMaps = false;
template <class Op>
inline constexpr bool
    kLowersToMaps<Op, decltype(ops::lower(std::declval<Op>(), Inputs(), TensorInfo(), std::declval<MapSink&>()))> =
        true;

/// `infer`, for an operator with any number of outputs.
template <class Op>
Status infer_outputs(const Op& op, Inputs inputs, Span<TensorInfo> outputs) {
  if constexpr (std::is_same_v<Op, op::Lambda> || traits_of<Op>().has(kRecurrent)) {
    return infer(op, inputs, outputs);
  } else {
    return infer(op, inputs, outputs[0]);
  }
}

}  // namespace trefoil::ops
