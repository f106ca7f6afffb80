/* Calls the sealed libraries, and prints which of them the runtime has patched. */
#include <stdio.h>

enum { CALLS = 100000 };

int hidden(void);
int listed(void);
int objects(void);

__attribute__((noinline)) void run(void) {
    int is_hidden_patched = 0;
    int is_listed_patched = 0;
    for (int i = 0; i < CALLS; i++) {
        is_hidden_patched = hidden();
        is_listed_patched = listed();
        objects();
    }
    printf("%d %d\n", is_hidden_patched, is_listed_patched);
}

int main(void) {
    run();
    return 0;
}
