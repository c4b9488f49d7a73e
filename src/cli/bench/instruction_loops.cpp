// The loops are assembly, so that neither the compiler nor its options change them. Each keeps enough independent sums
// in registers to fill every pipeline, and touches no memory. `.irp r` repeats a line with each number as `\r`.
#include "cli/bench/instruction_loops.h"

#include <iterator>

namespace trefoil::cli {
namespace {

using cpu::Processor;

// Every register starts with this in each word. It is an ordinary number as a float, as halves and as bytes, whereas
// leftover subnormals would slow some cores down.
[[maybe_unused]] constexpr unsigned kOperand = 0x3C3C3C3C;

// NOLINTBEGIN(bugprone-macro-parentheses): assembly must be a bare literal
#define TREFOIL_FOR_EACH(numbers, lines) ".irp r," numbers "\n" lines "\n.endr\n"

#if defined(__x86_64__)

// Registers 0 to 12 hold sums, 13 a product, and 14 and 15 the operands.
constexpr int kSums = 13;
// clang-format off
#define TREFOIL_LOOP(fill, body, finish)                                                                          \
  [](std::size_t iterations) {                                                                                    \
    asm volatile("movd %1, %%xmm15\n"                                                                             \
                 TREFOIL_FOR_EACH("0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", fill)                                  \
                 ".p2align 5\n1:\n"                                                                               \
                 TREFOIL_FOR_EACH("0,1,2,3,4,5,6,7,8,9,10,11,12", body)                                           \
                 "dec %0\njnz 1b\n"                                                                               \
                 finish                                                                                           \
                 : "+r"(iterations)                                                                               \
                 : "r"(kOperand)                                                                                  \
                 : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
                   "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                                                  \
  }
// clang-format on
#define TREFOIL_SSE(body) TREFOIL_LOOP("pshufd $0, %%xmm15, %%xmm\\r", "movaps %%xmm14, %%xmm13\n" body, "")
#define TREFOIL_AVX(body) TREFOIL_LOOP("vpbroadcastd %%xmm15, %%ymm\\r", body, "vzeroupper")
#define TREFOIL_AVX512(body) TREFOIL_LOOP("vpbroadcastd %%xmm15, %%zmm\\r", body, "vzeroupper")

constexpr InstructionLoop kLoops[] = {
    {"SSE2 mulps, addps", "f32", nullptr, kSums * 4, TREFOIL_SSE("mulps %%xmm15, %%xmm13\naddps %%xmm13, %%xmm\\r")},
    {"AVX2 vfmadd", "f32", &Processor::has_vectors, kSums * 8, TREFOIL_AVX("vfmadd231ps %%ymm15, %%ymm14, %%ymm\\r")},
    {"AVX-512 vfmadd", "f32", &Processor::has_avx512, kSums * 16,
     TREFOIL_AVX512("vfmadd231ps %%zmm15, %%zmm14, %%zmm\\r")},
    {"SSE2 pmaddwd, paddd", "int8", nullptr, kSums * 8,
     TREFOIL_SSE("pmaddwd %%xmm15, %%xmm13\npaddd %%xmm13, %%xmm\\r")},
    {"AVX2 vpmaddwd, vpaddd", "int8", &Processor::has_vectors, kSums * 16,
     TREFOIL_AVX("vpmaddwd %%ymm15, %%ymm14, %%ymm13\nvpaddd %%ymm13, %%ymm\\r, %%ymm\\r")},
#ifndef TREFOIL_WITHOUT_AVXVNNI
    {"AVX-VNNI vpdpbusd", "int8", &Processor::has_avx_vnni, kSums * 32,
     TREFOIL_AVX("%{vex%} vpdpbusd %%ymm15, %%ymm14, %%ymm\\r")},
#endif
    {"AVX-512 VNNI vpdpbusd", "int8", &Processor::has_vnni, kSums * 64,
     TREFOIL_AVX512("vpdpbusd %%zmm15, %%zmm14, %%zmm\\r")},
};

#elif defined(__aarch64__)

// Registers 0 to 23 hold sums, and 30 and 31 the operands.
constexpr int kSums = 24;
#define TREFOIL_SUMS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23"
// clang-format off
#define TREFOIL_LOOP(body)                                                                                       \
  [](std::size_t iterations) {                                                                                   \
    asm volatile(TREFOIL_FOR_EACH(TREFOIL_SUMS ",30,31", "dup v\\r\\().4s, %w1")                                 \
                 ".p2align 4\n1:\n"                                                                              \
                 body                                                                                            \
                 "subs %0, %0, 1\nb.ne 1b"                                                                       \
                 : "+r"(iterations)                                                                              \
                 : "r"(kOperand)                                                                                 \
                 : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", \
                   "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v30", "v31");          \
  }
// clang-format on
#define TREFOIL_NEON(line) TREFOIL_LOOP(TREFOIL_FOR_EACH(TREFOIL_SUMS, line))
// An assembler takes an extension's instructions only if the whole file is compiled for it, so these are given by
// their codes. The sum's register is in the lowest bits, and the two operands' at bits 5 and 16.
#define TREFOIL_ENCODED(code) TREFOIL_NEON(".inst " code " + (31 << 16) + (30 << 5) + \\r")

// Without the dot product, two bytes' products fit a 16-bit lane, and pairs of those are added to a 32-bit sum.
constexpr int kPairedSums = 8;
#define TREFOIL_PAIRED                                                                     \
  TREFOIL_FOR_EACH("0,1,2,3,4,5,6,7", "smull v\\r\\().8h, v30.8b, v31.8b")                 \
  TREFOIL_FOR_EACH("0,1,2,3,4,5,6,7", "smlal2 v\\r\\().8h, v30.16b, v31.16b")              \
  "sadalp v8.4s, v0.8h\nsadalp v9.4s, v1.8h\nsadalp v10.4s, v2.8h\nsadalp v11.4s, v3.8h\n" \
  "sadalp v12.4s, v4.8h\nsadalp v13.4s, v5.8h\nsadalp v14.4s, v6.8h\nsadalp v15.4s, v7.8h\n"

constexpr InstructionLoop kLoops[] = {
    {"NEON fmla", "f32", nullptr, kSums * 4, TREFOIL_NEON("fmla v\\r\\().4s, v30.4s, v31.4s")},
    {"NEON half fmla", "f16", &Processor::has_halves, kSums * 8, TREFOIL_ENCODED("0x4E400C00")},
    {"NEON smlal", "int8", nullptr, kSums * 4, TREFOIL_NEON("smlal v\\r\\().4s, v30.4h, v31.4h")},
    {"NEON smull, smlal2, sadalp", "int8", nullptr, kPairedSums * 16, TREFOIL_LOOP(TREFOIL_PAIRED)},
    {"dot product sdot", "int8", &Processor::has_dot_product, kSums * 16, TREFOIL_ENCODED("0x4E809400")},
    {"i8mm smmla", "int8", &Processor::has_matrix_product, kSums * 32, TREFOIL_ENCODED("0x4E80A400")},
};

#elif defined(__arm__)

// Registers 0 to 11 hold sums, and 14 and 15 the operands.
constexpr int kSums = 12;
// clang-format off
#define TREFOIL_NEON(line)                                                                                        \
  [](std::size_t iterations) {                                                                                    \
    asm volatile(TREFOIL_FOR_EACH("0,1,2,3,4,5,6,7,8,9,10,11,14,15", "vdup.32 q\\r, %1")                          \
                 "1:\n"                                                                                           \
                 TREFOIL_FOR_EACH("0,1,2,3,4,5,6,7,8,9,10,11", line)                                              \
                 "subs %0, %0, #1\nbne 1b"                                                                        \
                 : "+r"(iterations)                                                                               \
                 : "r"(kOperand)                                                                                  \
                 : "cc", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", "q8", "q9", "q10", "q11", "q14", "q15"); \
  }
// clang-format on

constexpr InstructionLoop kLoops[] = {
    {"NEON vmla", "f32", &Processor::has_vectors, kSums * 4, TREFOIL_NEON("vmla.f32 q\\r, q14, q15")},
    {"NEON vfma", "f32", &Processor::has_vectors, kSums * 4, TREFOIL_NEON("vfma.f32 q\\r, q14, q15")},
    {"NEON vmlal", "int8", &Processor::has_vectors, kSums * 4, TREFOIL_NEON("vmlal.s16 q\\r, d28, d30")},
};

#endif
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace

Span<const InstructionLoop> instruction_loops() {
#if defined(__x86_64__) || defined(__aarch64__) || defined(__arm__)
  return {kLoops, std::size(kLoops)};
#else
  return {};
#endif
}

}  // namespace trefoil::cli
