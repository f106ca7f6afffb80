/* Leaves the ELF headers out of the program's memory. */
ENTRY(begin)
SECTIONS
{
  . = 0x400000;
  .text : { *(.text*) *(.rodata*) }
  . = ALIGN(0x10000);
  .data : { *(.data*) }
  .bss : { *(.bss*) }
}
