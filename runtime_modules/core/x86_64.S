/* The one routine of core that C cannot express. */
#include <sys/syscall.h>

    .text
/* Debuggers and unwinders know a signal frame by exactly these bytes, with no unwind entry. */
    nop
    .weak __instrument_signal_return
    .hidden __instrument_signal_return
__instrument_signal_return:
    movq $SYS_rt_sigreturn, %rax
    syscall
