MEMORY {
    FLASH (rx) : ORIGIN = @FLASH@, LENGTH = 256K
    RAM (rwx) : ORIGIN = @RAM@, LENGTH = @RAM_SIZE@
}
ENTRY(Reset_Handler)
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) *(.ARM.extab*) } > FLASH
    .ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; } > FLASH
    .data : ALIGN(4) { data_start = .; *(.data*) *(.ramfunc) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    .bss : { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(8); bss_end = .; end = .; } > RAM
    data_in_flash = LOADADDR(.data);
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
    /DISCARD/ : { *(.note*) }
}
