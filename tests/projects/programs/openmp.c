#include "cases.h"

KEEP long square(long value) {
    BARRIER();
    return value * value;
}

int main(void) {
    long sum = 0;
    for (int round = 0; round < HOT; round++) {
        /* More threads join once the outlined body is demoted. */
#pragma omp parallel for reduction(+ : sum) num_threads(round < HOT - 20 ? 1 : 4)
        for (long i = 0; i < (round < HOT - 20 ? 1 : 500000); i++) {
            sum += square(i % 3);
        }
    }
    printf("%ld\n", sum);
    return 0;
}
