/* The core module. Each file uses only those above it. */
#include "core.h"

/* clang-format off */
#include "system.c"
#include "text.c"
#include "memory.c"
#ifdef __ANDROID__
#include "android.c"
#endif
#include "gates.c"
#include "clock.c"
#include "seccomp.c"
#include "file.c"
#include "index.c"
#include "records.c"
#include "runs.c"
#include "folder.c"
#include "maps.c"
#include "objects.c"
#include "frames.c"
#include "modules.c"
#include "tree.c"
#include "stack.c"
#include "counters.c"
#include "stop.c"
#include "resident.c"
#ifdef MACHINE_X86_64
#include "binding_register.c"
#else
#include "binding_table.c"
#endif
#include "threads.c"
#include "table.c"
#include "forks.c"
#include "process.c"
#include "images.c"
#include "note.c"
/* clang-format on */
