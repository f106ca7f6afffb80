/* The macros that both processors' assembly uses to define its symbols. */

/* Defines a symbol. It is weak, so that a link may hold several copies of the runtime. */
.macro define name
    .weak \name
    .hidden \name
\name:
.endm

/* Ends what the processor's own `routine` macro has started. */
.macro end_routine name
    .cfi_endproc
    .size \name, . - \name
.endm
