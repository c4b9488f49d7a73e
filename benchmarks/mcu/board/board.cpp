#include "board.h"

extern "C" {
// From board.ld.
extern uint32_t data_load[], data_start[], data_end[], bss_start[], bss_end[], stack_bottom[], stack_top[];
extern void (*init_start[])(), (*init_end[])();
int firmware_main() asm("main");
[[noreturn]] void reset();
}

namespace board {
namespace {

[[maybe_unused]] volatile uint32_t& word_at(uintptr_t address) {
  return *reinterpret_cast<volatile uint32_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

enum Request : int { kOpen = 0x01, kWrite = 0x05, kRead = 0x06, kExit = 0x20 };

int ask_host(Request request, uintptr_t first, uintptr_t second, uintptr_t third = 0) {
  const uintptr_t arguments[] = {first, second, third};
#ifdef __riscv
  register int result asm("a0") = request;
  register const uintptr_t* list asm("a1") = arguments;
  // The shifts, at full width and in one page, mark the breakpoint as a request.
  asm volatile(
      ".balign 16\n\t.option push\n\t.option norvc\n\tslli x0, x0, 31\n\tebreak\n\tsrai x0, x0, 7\n\t.option pop"
      : "+r"(result)
      : "r"(list)
      : "memory");
#else
  register int result asm("r0") = request;
  register const uintptr_t* list asm("r1") = arguments;
  asm volatile("bkpt 0xAB" : "+r"(result) : "r"(list) : "memory");
#endif
  return result;
}

[[noreturn]] void exit(int status) {
  constexpr uintptr_t kApplicationExit = 0x20026;
  for (;;) ask_host(kExit, kApplicationExit, status);
}

[[noreturn, gnu::aligned(4)]] void fault() { exit(125); }

void start_hardware() {
#ifdef __ARM_FP
  word_at(0xE000ED88) = word_at(0xE000ED88) | 0xF << 20;  // floating point and Helium
  asm volatile("dsb\n\tisb" ::: "memory");
#endif
#if defined(__riscv)
  asm volatile(".insn i 0x73, 1, x0, %0, 0x305" ::"r"(fault));  // csrw mtvec, which not every -march has a name for
#elif !defined(__ARM_ARCH_6M__)
  trap_unaligned_accesses(true);
#else
  word_at(0x40008508) = 3;  // the micro:bit's TIMER0: 32 bits,
  word_at(0x40008510) = 0;  // undivided,
  word_at(0x40008000) = 1;  // and running
#endif
}

}  // namespace

int open(const char* name, Mode mode) {
  const int file =
      ask_host(kOpen, reinterpret_cast<uintptr_t>(name), static_cast<uintptr_t>(mode), __builtin_strlen(name));
  if (file < 0) exit(124);
  return file;
}

bool read(int file, void* data, size_t bytes) {
  return ask_host(kRead, file, reinterpret_cast<uintptr_t>(data), bytes) == 0;
}

void write(int file, const void* data, size_t bytes) {
  if (ask_host(kWrite, file, reinterpret_cast<uintptr_t>(data), bytes) != 0) exit(124);
}

void trap_unaligned_accesses([[maybe_unused]] bool traps) {
#ifdef __ARM_FEATURE_DSP
  constexpr uint32_t kTrap = 1 << 3;
  word_at(0xE000ED14) = (word_at(0xE000ED14) & ~kTrap) | (traps ? kTrap : 0);
#endif
}

uint32_t ticks() {
#if defined(__riscv)
  uint32_t count = 0;
  asm volatile(".insn i 0x73, 2, %0, x0, -0x4FE" : "=r"(count));  // csrr minstret
  return count;
#elif defined(__ARM_ARCH_6M__)
  word_at(0x40008040) = 1;
  return word_at(0x40008540);
#elif defined(__ARM_FEATURE_MVE)
  return word_at(0x49302018);
#else
  return word_at(0x40028018);
#endif
}

size_t stack_used_by(void (*function)()) {
  constexpr uint32_t kPaint = 0xA5C3F00D;
  volatile uint32_t* top = nullptr;
#ifdef __riscv
  asm volatile("mv %0, sp" : "=r"(top));
#else
  asm volatile("mov %0, sp" : "=r"(top));
#endif
  volatile uint32_t* word = stack_bottom;
  for (; word < top; ++word) *word = kPaint;
  function();
  for (word = stack_bottom; *word == kPaint;) ++word;
  return (top - word) * sizeof(uint32_t);
}

}  // namespace board

void reset() {
  board::start_hardware();
  for (volatile uint32_t *to = data_start, *from = data_load; to < data_end;) *to++ = *from++;
  for (volatile uint32_t* to = bss_start; to < bss_end;) *to++ = 0;
  for (auto* construct = init_start; construct < init_end; ++construct) (*construct)();
  board::exit(firmware_main());
}

#ifdef __riscv
asm(".pushsection .vectors, \"ax\"\n\tla sp, stack_top\n\ttail reset\n\t.popsection");
#else
extern "C" [[gnu::used, gnu::section(".vectors")]] const struct {
  uint32_t* stack;
  void (*handlers[6])();
} kVectors = {stack_top, {reset, board::fault, board::fault, board::fault, board::fault, board::fault}};
#endif
