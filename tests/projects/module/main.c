void run_phase(const char *name, void (*body)(void));

static void body(void) {
}

int main(void) {
    run_phase("warm up", body);
    run_phase("warm up", body);
    body();
    return 0;
}
