/* Calls into the program before any of the program's own constructors has run. */
void register_part(void);

__attribute__((constructor)) static void register_parts(void) {
    for (int i = 0; i < 7; i++) {
        register_part();
    }
}

void use_library(void) {
}
