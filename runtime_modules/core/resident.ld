/* The script for the partial link that makes the runtime one object file. It puts all code and
 * constants into one section between two labels, so that resident.c can copy them. */
SECTIONS
{
  .text.instrument 0 : {
    *(.instrument.start)
    *(.text .text.startup .text.exit .text.unlikely .text.hot .text.unlikely. .text.hot.)
    *(.rodata .rodata.*)
    *(.instrument.end)
  }
}
