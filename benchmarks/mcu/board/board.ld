/* The command line defines code_origin, constants_origin and ram_origin. What belongs to the board and the harness
   comes first in each part, so that the symbols named model_* bound everything else, the C library's share
   included. */
ENTRY(reset)

SECTIONS {
  .text code_origin : {
    KEEP(*(.vectors))
    *board.o(.text*)
    *harness.o(.text*)
    model_code_start = .;
    *(.text*)
    model_code_end = .;
  }
  .ARM.exidx : { *(.ARM.exidx*) }
  .rodata MAX(constants_origin, ALIGN(8)) : {
    init_start = .;
    KEEP(*(.init_array*))
    init_end = .;
    *board.o(.rodata*)
    *harness.o(.rodata*)
    model_constants_start = .;
    *(.rodata* .srodata*)
    . = ALIGN(8);
    model_constants_end = .;
  }
  .data ram_origin : AT(model_constants_end) {
    data_start = .;
    *(.data* .sdata*)
    . = ALIGN(4);
    data_end = .;
  }
  data_load = LOADADDR(.data);
  .bss (NOLOAD) : {
    bss_start = .;
    *board.o(.bss* .sbss*)
    *harness.o(.bss* .sbss*)
    model_bss_start = .;
    *(.bss* .sbss*)
    . = ALIGN(4);
    bss_end = .;
  }
  .stack (NOLOAD) : ALIGN(8) {
    stack_bottom = .;
    . += 16K;
    stack_top = .;
  }
}
