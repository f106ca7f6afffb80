/* For the partial link that makes the runtime one object file. See resident.c. */
SECTIONS
{
  .text.instrument 0 : {
    *(.instrument.start)
    *(.text .text.startup .text.exit .text.unlikely .text.hot .text.unlikely. .text.hot.)
    *(.rodata .rodata.*)
    *(.instrument.end)
  }
}
