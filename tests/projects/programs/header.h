#pragma once
#include "cases.h"

KEEP static void in_header(void) {
    BARRIER();
}
