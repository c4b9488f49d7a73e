// The two forms of attention that LiteRT's generative models have, as composites or as custom operators.
//
//                                       query and output    key                 value               scale by default
//   odml.scaled_dot_product_attention   {B, S, heads, H}    {B, T, groups, H}   {B, T, groups, H}   1 / sqrt(H)
//   odml.sdpa_transposed                {B, heads, S, H}    {B, groups, T, H}   {B, groups, H, T}   1
//
// A fourth input is a mask, which is added to the scores or else says which keys are seen.
#pragma once

#include "formats/tflite/node.h"

namespace trefoil::tflite {

inline constexpr const char* kAttentionName = "odml.scaled_dot_product_attention";
inline constexpr const char* kTransposedAttentionName = "odml.sdpa_transposed";

/// Whether a composite's name, attributes and declared tensors leave no doubt that `attend` computes its decomposition.
bool is_whole_attention(const FileNode& composite, const Subgraph& graph);

Status attend(NodeImport& node);

}  // namespace trefoil::tflite
