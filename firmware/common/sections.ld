ENTRY(Reset_Handler)

_estack = ORIGIN(RAM) + LENGTH(RAM);

SECTIONS
{
    .isr_vector : { KEEP(*(.isr_vector)) } > FLASH
    .text : { *(.text .text.*) } > FLASH
    .rodata : { *(.rodata .rodata.*) } > FLASH
    .ARM.extab : { *(.ARM.extab .ARM.extab.*) } > FLASH
    .ARM.exidx : {
        __exidx_start = .;
        *(.ARM.exidx .ARM.exidx.*)
        __exidx_end = .;
    } > FLASH
    .init_array : ALIGN(4) {
        __init_array_start = .;
        KEEP(*(.preinit_array SORT(.init_array.*) .init_array))
        __init_array_end = .;
    } > FLASH
    .data : ALIGN(4) {
        _sdata = .;
        *(.data .data.* .ramfunc)
        . = ALIGN(4);
        _edata = .;
    } > RAM AT > FLASH
    _sidata = LOADADDR(.data);
    .bss (NOLOAD) : ALIGN(4) {
        _sbss = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(4);
        _ebss = .;
    } > RAM AT > RAM
    .noinit (NOLOAD) : { *(.noinit) . = ALIGN(8); } > RAM AT > RAM
    end = .;
}
