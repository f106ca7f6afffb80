/* The functions of libHalide that the pass stands in for. libHalide calls each through its PLT. */
#pragma once

/* Where the pass is preloaded, this names the helper. */
#define HELPER_VARIABLE "_INSTRUMENT_HALIDE_HELPER"

#define STRING_TYPE "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"

#define SYMBOL_LOWER                                                                               \
    "_ZN6Halide8Internal5lowerERKSt6vectorINS0_8FunctionESaIS2_EERK" STRING_TYPE                   \
    "RKNS_6TargetERKS1_INS_8ArgumentESaISI_EENS_11LinkageTypeERKS1_INS0_4StmtESaISO_EEbRKS1_IPNS"  \
    "0_9IRMutatorESaISU_EE"
#define SYMBOL_FLATTEN                                                                             \
    "_ZN6Halide8Internal18storage_flatteningENS0_4StmtERKSt6vectorINS0_8FunctionESaIS3_EERKSt3map" \
    "I" STRING_TYPE "S3_St4lessISE_ESaISt4pairIKSE_S3_EEERKNS_6TargetE"
#define SYMBOL_PARTITION "_ZN6Halide8Internal15partition_loopsENS0_4StmtE"
#define SYMBOL_COMPILE                                                                             \
    "_ZNK6Halide6Module7compileERKSt3mapINS_14OutputFileTypeE" STRING_TYPE                         \
    "St4lessIS2_ESaISt4pairIKS2_S8_EEE"
#define SYMBOL_GENERATE "_ZN6Halide8Internal17execute_generatorERKNS0_20ExecuteGeneratorArgsE"
#define SYMBOL_LINK_FOR_DSP                                                                        \
    "_ZN6Halide8Internal39compile_module_to_hexagon_shared_objectERKNS_6ModuleE"
#define SYMBOL_PARSE_OBJECT "_ZN6Halide8Internal3Elf6Object12parse_objectEPKcm"
