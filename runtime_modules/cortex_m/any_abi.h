/* Lets an object join any Cortex-M link: it passes no float, wchar_t or enum to other code. */
#pragma once

__asm__(".eabi_attribute Tag_ABI_VFP_args, 3\n"
        ".eabi_attribute Tag_ABI_FP_number_model, 0\n"
        ".eabi_attribute Tag_ABI_PCS_wchar_t, 0\n"
        ".eabi_attribute Tag_ABI_enum_size, 0");
