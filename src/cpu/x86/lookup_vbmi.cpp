// A table of 256 bytes in four registers. VBMI's permute indexes two of them at once, where AVX2 needs sixteen
// shuffles.
#include "cpu/kernels/families.h"
#include "cpu/kernels/unary.h"
#include "cpu/x86/avx512.h"

namespace trefoil::simd {
namespace {

struct Vbmi {
  using Bytes = VectorOf<std::uint8_t, 64>::Type;

  class ByteTable {
   public:
    explicit ByteTable(const Byte* table) {
      for (size_t i = 0; i < 4; ++i) quarters_[i] = read<__m512i>(table + 64 * i);
    }

    TREFOIL_INLINE Bytes operator()(Bytes bytes) const {
      const auto indices = reinterpret_cast<__m512i>(bytes);
      const __m512i low = _mm512_permutex2var_epi8(quarters_[0], indices, quarters_[1]);
      const __m512i high = _mm512_permutex2var_epi8(quarters_[2], indices, quarters_[3]);
      return reinterpret_cast<Bytes>(_mm512_mask_blend_epi8(_mm512_movepi8_mask(indices), low, high));
    }

   private:
    __m512i quarters_[4];
  };
};

constexpr ElementKernel kKernels[] = {{"avx512", Function::Lookup, DataType::U8, DataType::U8, lookup<Vbmi>}};

}  // namespace

constexpr Family<ElementKernel> kVbmiLookups = family_of<kKernels>();

}  // namespace trefoil::simd
