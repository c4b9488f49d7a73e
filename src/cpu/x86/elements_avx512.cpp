// The element-wise kernels that arithmetic holds back. Those that wait for memory gain nothing from wider vectors.
#include "cpu/kernels/families.h"
#include "cpu/kernels/formulas.h"
#include "cpu/kernels/unary.h"
#include "cpu/x86/avx512.h"
#include "cpu/x86/float_product.h"
#include "cpu/x86/linear_sum.h"

namespace trefoil::simd {
namespace {

constexpr const char* kName = "avx512";
using Floats = RealLanes<Avx512::Floats>;

template <Function... kFunctions>
constexpr auto real_unary() {
  return kernels_of(element_kernel<Floats, Floats, RealUnary<Avx512, kFunctions>>(kName, kFunctions)...);
}

template <Function... kFunctions>
constexpr auto curves() {
  return kernels_of(
      ElementKernel{kName, kFunctions, DataType::F32, DataType::F32, curve_of_floats<Avx512, kFunctions>()}...);
}

template <class T>
constexpr auto conversions() {
  using Bytes = IntegerLanes<Avx512, T>;
  return kernels_of(element_kernel<Floats, Bytes, Quantize<Avx512>>(kName, Function::Quantize),
                    element_kernel<Bytes, Floats, Dequantize<Avx512>>(kName, Function::Dequantize));
}

template <Function kFunction, class... T>
constexpr auto byte_arithmetic() {
  return kernels_of(ElementKernel{kName, kFunction, kTypeOf<T>, kTypeOf<T>, quantized_binary<Avx512, T, kFunction>}...);
}

constexpr auto kMap = real_unary<Function::Logistic, Function::Tanh, Function::HardSwish>() +
                      curves<Function::Swish, Function::Gelu, Function::Softplus, Function::Elu>() +
                      conversions<std::int8_t>() + conversions<std::uint8_t>();
constexpr auto kFormula =
    real_kernels<Avx512, Formula::Exp, Formula::Log, Formula::Sin, Formula::Cos, Formula::Erf, Formula::GeluByTanh>(
        kName) +
    kernels_of(kernel_of_curve<Avx512, Function::Swish>(kName, Formula::Swish),
               kernel_of_curve<Avx512, Function::Gelu>(kName, Formula::Gelu));
constexpr auto kAdd = linear_sums<Avx512, Function::Add>("avx512_linear");
constexpr auto kSubtract = linear_sums<Avx512, Function::Subtract>("avx512_linear") +
                           byte_arithmetic<Function::Subtract, std::int8_t, std::uint8_t>();
constexpr auto kMultiply =
    float_products<Avx512>("avx512_float") + byte_arithmetic<Function::Multiply, std::int8_t, std::uint8_t>();

}  // namespace

constexpr Family<ElementKernel> kAvx512Unary = family_of<kMap>();
constexpr Family<ElementKernel> kAvx512Formulas = family_of<kFormula>();
constexpr Family<ElementKernel> kAvx512Additions = family_of<kAdd>();
constexpr Family<ElementKernel> kAvx512Subtractions = family_of<kSubtract>();
constexpr Family<ElementKernel> kAvx512Multiplications = family_of<kMultiply>();

}  // namespace trefoil::simd
