#pragma once

#include <string>
#include <vector>

#include "cpu/kernels/camera_signatures.h"
#include "cpu/kernels/general_signatures.h"
#include "cpu/kernels/planar_signatures.h"
#include "cpu/kernels/recurrent_signatures.h"
#include "cpu/kernels/signatures.h"
#include "cpu/kernels/transformer_signatures.h"

namespace trefoil::cpu {

/// What this machine can run.
struct Processor {
  static Processor detect();

  // In families.cpp. The earlier kernel wins a tie.
  using Elements = std::vector<const simd::ElementKernel*>;
  std::vector<const simd::GemmKernel*> gemm() const;
  std::vector<const simd::DynamicKernel*> dynamic() const;
  std::vector<const simd::DepthwiseKernel*> depthwise() const;
  std::vector<const simd::WinogradKernels*> winograd() const;
  std::vector<const simd::IntegerWinogradKernel*> integer_winograd() const;
  std::vector<const simd::PlanarKernel*> planar() const;
  std::vector<const simd::OperandKernel*> operands() const;
  std::vector<const simd::TypeKernels*> reductions() const;
  std::vector<const simd::LowBitKernel*> low_bit() const;
  std::vector<const simd::AttentionKernel*> attention() const;
  std::vector<const simd::LinearAttentionKernel*> linear_attention() const;
  std::vector<const simd::PanelKernel*> panels() const;
  std::vector<const simd::CellKernels*> cells() const;
  Elements additions() const;
  Elements subtractions() const;
  Elements multiplications() const;
  Elements prelus() const;
  Elements casts() const;
  Elements unary() const;
  Elements formulas() const;
  std::vector<const simd::FoldKernel*> folds() const;
  std::vector<const simd::RankKernels*> ranks() const;
  std::vector<const simd::ShortSoftmaxKernel*> short_softmax() const;
  std::vector<const simd::CameraKernels*> camera() const;

  std::string features;
  bool has_vectors = false;  ///< NEON or AVX2
  bool has_halves = false;
  bool has_dot_product = false;
  bool has_matrix_product = false;
  bool has_avx512 = false;
  bool has_vbmi = false;
  bool has_vnni = false;
  bool has_avx_vnni = false;  ///< VNNI at 256 bits only
  /// Whether every core issues in order, as Cortex-A53 and A55 do.
  bool is_in_order = false;
};

}  // namespace trefoil::cpu
