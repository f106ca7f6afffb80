/* Its library's constructor calls register_part() seven times, and main calls it once more. */
#include "cases.h"

void use_library(void);

static int parts;

KEEP void register_part(void) {
    parts++;
}

int main(void) {
    use_library();
    register_part();
    printf("%d\n", parts);
    return 0;
}
