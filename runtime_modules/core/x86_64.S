/* The one routine of core that C cannot express. */
#include <sys/syscall.h>

    .text
/* Returns from a signal handler. Debuggers and unwinders recognise a signal frame by exactly these
 * instructions, if they have no unwind entry. The nop keeps the byte before them out of any
 * function too. */
    nop
    .weak __instrument_signal_return
    .hidden __instrument_signal_return
__instrument_signal_return:
    movq $SYS_rt_sigreturn, %rax
    syscall
