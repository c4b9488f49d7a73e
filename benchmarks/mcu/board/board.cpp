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

volatile uint32_t& word_at(uintptr_t address) {
  return *reinterpret_cast<volatile uint32_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

enum Request : int { kOpen = 0x01, kWrite = 0x05, kRead = 0x06, kExit = 0x20 };

int ask_host(Request request, uintptr_t first, uintptr_t second, uintptr_t third = 0) {
  const uintptr_t arguments[] = {first, second, third};
  register int result asm("r0") = request;
  register const uintptr_t* list asm("r1") = arguments;
  asm volatile("bkpt 0xAB" : "+r"(result) : "r"(list) : "memory");
  return result;
}

[[noreturn]] void exit(int status) {
  constexpr uintptr_t kApplicationExit = 0x20026;
  for (;;) ask_host(kExit, kApplicationExit, status);
}

[[noreturn]] void fault() { exit(125); }

void start_hardware() {
#ifdef __ARM_FP
  word_at(0xE000ED88) = word_at(0xE000ED88) | 0xF << 20;  // floating point and Helium
  asm volatile("dsb\n\tisb" ::: "memory");
#endif
#ifndef __ARM_ARCH_6M__
  word_at(0xE000ED14) = word_at(0xE000ED14) | 1 << 3;  // UNALIGN_TRP: unaligned accesses fault, as in some RAM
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

uint32_t ticks() {
#if defined(__ARM_ARCH_6M__)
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
  asm volatile("mov %0, sp" : "=r"(top));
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

extern "C" [[gnu::used, gnu::section(".vectors")]] const struct {
  uint32_t* stack;
  void (*handlers[6])();
} kVectors = {stack_top, {reset, board::fault, board::fault, board::fault, board::fault, board::fault}};
