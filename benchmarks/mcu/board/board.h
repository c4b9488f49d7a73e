// QEMU's Cortex-M and RISC-V boards: start-up, files on the host, and an instruction counter.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace board {

enum class Mode : uint32_t { Read = 1, Write = 5 };

/// The file is in QEMU's working folder. Firmware that cannot open it exits with a failure.
int open(const char* name, Mode mode);
/// Whether all the bytes were there.
bool read(int file, void* data, size_t bytes);
void write(int file, const void* data, size_t bytes);

/// They fault from the start, as they do in some external RAM. A program may allow them while it copies structs on its
/// stack: Clang leaves their padding to newlib's memcpy, which makes such accesses.
void trap_unaligned_accesses(bool traps);

/// Advances by a fixed amount for each instruction, given QEMU's -icount.
uint32_t ticks();

/// The most stack that `function` uses.
size_t stack_used_by(void (*function)());

}  // namespace board
