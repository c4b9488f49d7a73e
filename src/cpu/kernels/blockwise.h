// Element-wise kernels whose operands may differ in size. There are many, so they share the code for their tails.
#pragma once

#include "cpu/kernels/lanes.h"

namespace trefoil::simd {
namespace {

/// An ElementKernel's `run` that takes only whole blocks.
using WholeBlocks = void (*)(const ElementParameters& parameters, const Byte* const* inputs, Byte* output,
                             size_t count);

struct BlockLayout {
  static constexpr size_t kMostBytes = 256;

  std::uint8_t elements;        ///< a power of two
  std::uint8_t input_sizes[3];  ///< 0 for an operand that is not there
  std::uint8_t output_size;
};

/// What is left over is one more block that ends with the arrays. It goes first and into a buffer, as the output may be
/// an input. Arrays that are shorter than a block are repeated to fill one, so that a kernel which looks at its values
/// takes the path that they call for.
[[gnu::noinline]] inline void run_with_tail(const ElementParameters& parameters, const Byte* const* inputs,
                                            Byte* output, size_t count, WholeBlocks whole, BlockLayout layout) {
  const size_t rest = count & (layout.elements - 1U);
  const size_t body = count - rest;
  if (rest == 0) return whole(parameters, inputs, output, body);
  alignas(32) Byte buffers[4][BlockLayout::kMostBytes];
  const Byte* pointers[] = {buffers[0], buffers[1], buffers[2]};
  const size_t last = lesser<size_t>(count, layout.elements);
#pragma GCC unroll 1
  for (size_t i = 0; i < 3; ++i) {
    const size_t size = layout.input_sizes[i];
    if (size == 0) continue;
    if (body > 0) {
      pointers[i] = inputs[i] + (count - last) * size;
      continue;
    }
    std::memcpy(buffers[i], inputs[i], rest * size);
    for (size_t done = rest; done < layout.elements; done *= 2) {
      std::memcpy(buffers[i] + done * size, buffers[i], lesser(done, layout.elements - done) * size);
    }
  }
  whole(parameters, pointers, buffers[3], layout.elements);
  if (body > 0) whole(parameters, inputs, output, body);
  std::memcpy(output + (count - last) * layout.output_size, buffers[3], last * layout.output_size);
}

template <WholeBlocks kWhole, size_t kElements, class Out, class... In>
void blockwise(const ElementParameters& parameters, const Byte* const* inputs, Byte* output, size_t count) {
  static_assert(((kElements * greater(sizeof(In), sizeof(Out)) <= BlockLayout::kMostBytes) && ...));
  run_with_tail(parameters, inputs, output, count, kWhole, {kElements, {sizeof(In)...}, sizeof(Out)});
}

/// Does what `apply` does, for an Operation of one or two inputs.
template <class In, class Out, class Operation>
constexpr auto blockwise_apply() {
  using T = typename In::Element;
  constexpr size_t kElements = kBlockVectors * In::kLanes;
  if constexpr (Operation::kInputs == 1) {
    return blockwise<apply_to_blocks<In, Out, Operation>, kElements, typename Out::Element, T>;
  } else {
    return blockwise<apply_to_blocks<In, Out, Operation>, kElements, typename Out::Element, T, T>;
  }
}

}  // namespace
}  // namespace trefoil::simd
