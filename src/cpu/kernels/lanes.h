// Arrays of any element type as blocks of four vectors, which is the unit in which narrow types load and store well.
//
// An instruction set supplies V, for int32 lanes, and one Real for each float type; see neon/vector.h.
#pragma once

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

inline constexpr size_t kBlockVectors = 4;

template <class RealType>
struct RealLanes {
  using Real = RealType;
  using Element = typename Real::Element;
  using Vector = typename Real::Vector;
  static constexpr size_t kLanes = Real::kLanes;

  RealLanes(const ElementParameters& /*parameters*/, size_t /*operand*/) {}

  TREFOIL_INLINE void load(const Byte* from, Vector (&block)[kBlockVectors]) const {
    TREFOIL_UNROLL
    for (size_t i = 0; i < kBlockVectors; ++i) block[i] = Real::load(from + i * kLanes * sizeof(Element));
  }
  TREFOIL_INLINE void store(Byte* to, const Vector (&block)[kBlockVectors]) const {
    TREFOIL_UNROLL
    for (size_t i = 0; i < kBlockVectors; ++i) Real::store(to + i * kLanes * sizeof(Element), block[i]);
  }
};

/// Loading takes the zero point off. Storing a narrow type applies the output stage.
template <class V, class T>
class IntegerLanes {
 public:
  using Element = T;
  using Vector = typename V::Ints;
  static constexpr size_t kLanes = V::kLanes;

  IntegerLanes(const ElementParameters& parameters, size_t operand)
      : zero_point_(parameters.zero_points[operand]), stage_(parameters.stage) {}

  TREFOIL_INLINE void load(const Byte* from, Vector (&block)[kBlockVectors]) const {
    if constexpr (sizeof(T) == 4) {
      TREFOIL_UNROLL
      for (size_t i = 0; i < kBlockVectors; ++i) block[i] = read<Vector>(from + i * sizeof(Vector));
    } else {
      V::template load_block<T>(from, zero_point_, block);
    }
  }
  TREFOIL_INLINE void store(Byte* to, const Vector (&block)[kBlockVectors]) const {
    if constexpr (sizeof(T) == 4) {
      TREFOIL_UNROLL
      for (size_t i = 0; i < kBlockVectors; ++i) write(to + i * sizeof(Vector), block[i]);
    } else {
      V::template store_block<T>(to, block, stage_);
    }
  }

 private:
  std::int32_t zero_point_;
  OutputStage stage_;
};

/// Calls whole(inputs, output, count) with a count that is a multiple of kBlock. What is left over takes the same
/// path, so that a tail can never round differently from the body: as one more block that ends with the arrays, or
/// through buffers if they are too short. That block goes first and into a buffer, as the output may be an input.
template <size_t kBlock, size_t kInputs, size_t kInputSize, size_t kOutputSize, class Whole>
TREFOIL_INLINE void in_blocks(const Byte* const* inputs, Byte* output, size_t count, Whole whole) {
  const size_t body = count - count % kBlock;
  alignas(32) Byte result[kBlock * kOutputSize];
  if (body < count) {
    alignas(32) Byte buffers[kInputs][kBlock * kInputSize];
    const Byte* pointers[kInputs];
    if (body == 0) std::memset(buffers, 0, sizeof buffers);
#pragma GCC unroll 1
    for (size_t i = 0; i < kInputs; ++i) {
      pointers[i] = body > 0 ? inputs[i] + (count - kBlock) * kInputSize
                             : static_cast<Byte*>(std::memcpy(buffers[i], inputs[i], count * kInputSize));
    }
    whole(pointers, result, kBlock);
  }
  if (body > 0) whole(inputs, output, body);
  const size_t last = lesser(count, kBlock);
  if (body < count) std::memcpy(output + (count - last) * kOutputSize, result, last * kOutputSize);
}

template <class In, class Out, class Operation>
[[gnu::noinline, gnu::flatten]] void apply_to_blocks(const ElementParameters& parameters, const Byte* const* inputs,
                                                     Byte* output, size_t count) {
  constexpr size_t kInputs = Operation::kInputs;
  const Operation operation(parameters);
  const In sources[] = {{parameters, 0}, {parameters, 1}, {parameters, 2}};
  const Out destination(parameters, 0);
  const Byte* from[kInputs];
  TREFOIL_UNROLL
  for (size_t i = 0; i < kInputs; ++i) from[i] = inputs[i];
  for (size_t at = 0; at < count; at += kBlockVectors * In::kLanes) {
    typename In::Vector operands[kInputs][kBlockVectors];
    typename Out::Vector results[kBlockVectors];
    TREFOIL_UNROLL
    for (size_t i = 0; i < kInputs; ++i) sources[i].load(from[i] + at * sizeof(typename In::Element), operands[i]);
    TREFOIL_UNROLL
    for (size_t v = 0; v < kBlockVectors; ++v) {
      if constexpr (kInputs == 1) {
        results[v] = operation(operands[0][v]);
      } else {
        results[v] = operation(operands[0][v], operands[1][v], operands[kInputs - 1][v]);
      }
    }
    destination.store(output + at * sizeof(typename Out::Element), results);
  }
}

/// An Operation is made from the parameters, and maps one vector to one, or three to one (the last two being the same
/// if it has two inputs).
template <class In, class Out, class Operation>
void apply(const ElementParameters& parameters, const Byte* const* inputs, Byte* output, size_t count) {
  static_assert(In::kLanes == Out::kLanes);
  in_blocks<kBlockVectors * In::kLanes, Operation::kInputs, sizeof(typename In::Element),
            sizeof(typename Out::Element)>(inputs, output, count, [&](const Byte* const* from, Byte* to, size_t whole) {
    apply_to_blocks<In, Out, Operation>(parameters, from, to, whole);
  });
}

template <class In, class Out, class Operation>
constexpr ElementKernel element_kernel(const char* name, Function function) {
  return {name, function, kTypeOf<typename In::Element>, kTypeOf<typename Out::Element>, apply<In, Out, Operation>};
}

/// A table of micro-kernels that `+` can join to another at compile time.
template <class Entry, size_t kCount>
struct KernelList {
  Entry kernels[kCount];

  constexpr const Entry* begin() const { return kernels; }
  constexpr const Entry* end() const { return kernels + kCount; }

  template <size_t kMore>
  constexpr KernelList<Entry, kCount + kMore> operator+(const KernelList<Entry, kMore>& more) const {
    KernelList<Entry, kCount + kMore> both{};
    for (size_t i = 0; i < kCount + kMore; ++i) both.kernels[i] = i < kCount ? kernels[i] : more.kernels[i - kCount];
    return both;
  }
};

template <class Entry, class... More>
constexpr KernelList<Entry, 1 + sizeof...(More)> kernels_of(const Entry& first, const More&... more) {
  return {{first, more...}};
}

}  // namespace
}  // namespace trefoil::simd
