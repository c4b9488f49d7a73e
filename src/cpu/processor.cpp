#include "cpu/processor.h"

#if defined(__aarch64__) || defined(__arm__)
#include <sys/auxv.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#endif

namespace trefoil::cpu {

#if defined(__x86_64__)

Processor Processor::detect() {
  // Every processor with these two has F16C as well.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return {"x86-64 without AVX2"};
  Processor processor{"x86-64 with AVX2", /*has_vectors=*/true};
  processor.has_avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  processor.has_vnni = processor.has_avx512 && __builtin_cpu_supports("avx512vnni");
  if (processor.has_avx512) processor.features += processor.has_vnni ? ", AVX-512 VNNI" : ", AVX-512";
  return processor;
}

#elif defined(__aarch64__) || defined(__arm__)

namespace {

bool has(unsigned long word, unsigned long bits) { return (getauxval(word) & bits) == bits; }

}  // namespace

#if defined(__aarch64__)

namespace {

/// The implementer and part number of each core, from its MIDR_EL1.
std::vector<unsigned> core_models() {
  std::vector<unsigned> models;
  for (;;) {
    const std::string path =
        "/sys/devices/system/cpu/cpu" + std::to_string(models.size()) + "/regs/identification/midr_el1";
    std::FILE* file = std::fopen(path.c_str(), "re");
    if (file == nullptr) return models;
    char text[32] = {};
    const unsigned long midr = std::fgets(text, sizeof text, file) != nullptr ? std::strtoul(text, nullptr, 16) : 0;
    std::fclose(file);
    models.push_back((midr >> 24 & 0xFF) << 12 | (midr >> 4 & 0xFFF));
  }
}

bool is_in_order_model(unsigned model) {
  // Cortex-A53, A35 and A55, and Qualcomm's Kryo Silver versions of them.
  constexpr unsigned kModels[] = {0x41D03, 0x41D04, 0x41D05, 0x51801, 0x51803, 0x51805};
  return std::find(std::begin(kModels), std::end(kModels), model) != std::end(kModels);
}

// Exynos 9810 reports the extensions of its little cores, which its Mongoose 3 cores lack.
bool lacks_what_is_reported(unsigned model) { return model == 0x53002; }

}  // namespace

Processor Processor::detect() {
  constexpr unsigned long kHalves = 3 << 9, kDotProduct = 1 << 20, kMatrixProduct = 1 << 13;
  const std::vector<unsigned> models = core_models();
  Processor processor{"AArch64 with NEON", /*has_vectors=*/true};
  processor.is_in_order = !models.empty() && std::all_of(models.begin(), models.end(), is_in_order_model);
  if (std::any_of(models.begin(), models.end(), lacks_what_is_reported)) return processor;

  processor.has_halves = has(AT_HWCAP, kHalves);
  processor.has_dot_product = has(AT_HWCAP, kDotProduct);
  processor.has_matrix_product = has(AT_HWCAP2, kMatrixProduct);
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
