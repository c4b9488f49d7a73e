#include "cpu/processor.h"

#if defined(__aarch64__) || defined(__arm__)
#include <sys/auxv.h>

#include <algorithm>

#include "cpu/cores.h"
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

namespace trefoil::cpu {

#if defined(__x86_64__)

Processor Processor::detect() {
  // Every processor with these two has F16C as well.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return {"x86-64 without AVX2"};
  Processor processor{"x86-64 with AVX2", /*has_vectors=*/true};
  processor.has_avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  processor.has_vbmi = processor.has_avx512 && __builtin_cpu_supports("avx512vbmi");
  processor.has_vnni = processor.has_avx512 && __builtin_cpu_supports("avx512vnni");
  if (processor.has_avx512) processor.features += processor.has_vnni ? ", AVX-512 VNNI" : ", AVX-512";
#ifndef TREFOIL_WITHOUT_AVXVNNI
  // Not every compiler's __builtin_cpu_supports knows this one.
  constexpr unsigned kAvxVnni = 1 << 4;
  unsigned flags = 0, unused = 0;
  __get_cpuid_count(7, 1, &flags, &unused, &unused, &unused);
  processor.has_avx_vnni = !processor.has_vnni && (flags & kAvxVnni) != 0;
  if (processor.has_avx_vnni) processor.features += ", AVX-VNNI";
#endif
  return processor;
}

#elif defined(__aarch64__) || defined(__arm__)

namespace {

bool has(unsigned long word, unsigned long bits) { return (getauxval(word) & bits) == bits; }

}  // namespace

#if defined(__aarch64__)

Processor Processor::detect() {
  constexpr unsigned long kHalves = 3 << 9, kDotProduct = 1 << 20, kMatrixProduct = 1 << 13;
  const std::vector<Core> cores = read_cores();
  const ArmExtensions extensions =
      common_extensions(cores, {has(AT_HWCAP, kHalves), has(AT_HWCAP, kDotProduct), has(AT_HWCAP2, kMatrixProduct)});
  Processor processor{"AArch64 with NEON", /*has_vectors=*/true};
  processor.is_in_order =
      !cores.empty() && std::all_of(cores.begin(), cores.end(), [](const Core& core) { return core.is_in_order(); });
  processor.has_halves = extensions.halves;
  processor.has_dot_product = extensions.dot_product;
  processor.has_matrix_product = extensions.matrix_product;
  if (processor.has_halves) processor.features += ", fp16";
  if (processor.has_dot_product) processor.features += ", dot product";
  if (processor.has_matrix_product) processor.features += ", i8mm";
  return processor;
}

#else

Processor Processor::detect() {
  constexpr unsigned long kNeon = 1 << 12, kFusedMultiplyAdd = 1 << 16;
  const bool has_vectors = has(AT_HWCAP, kNeon | kFusedMultiplyAdd);
  return {has_vectors ? "ARMv7 with NEON" : "ARMv7 without NEON and VFPv4", has_vectors};
}

#endif

#else

Processor Processor::detect() { return {"no vector kernels for this architecture"}; }

#endif

}  // namespace trefoil::cpu
