#include <stdio.h>

int main(void) {
    return puts("with libc") < 0;
}
