/* Has its own copy of the work, and exports it. */
#include "work.h"

KEEP void run_plugin(void) {
    call_fresh_functions();
    work(1);
    BARRIER();
}
