/* Marks an object file as compatible with every Cortex-M ABI, so that the linker accepts it
 * whatever flags the firmware has. Only code that passes no float, wchar_t or enum to other code
 * may include this. */
#pragma once

__asm__(".eabi_attribute Tag_ABI_VFP_args, 3\n"        /* suits both soft and hard floats */
        ".eabi_attribute Tag_ABI_FP_number_model, 0\n" /* 0 means that the feature is not used */
        ".eabi_attribute Tag_ABI_PCS_wchar_t, 0\n"
        ".eabi_attribute Tag_ABI_enum_size, 0");
