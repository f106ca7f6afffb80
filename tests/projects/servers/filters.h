/* For the programs that confine themselves with seccomp. */
#pragma once
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "cases.h"

/* Inlined, so that it is in no profile. */
__attribute__((always_inline)) static inline void apply_filter(struct sock_filter *rules,
                                                               unsigned short count) {
    struct sock_fprog filter = {count, rules};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}
