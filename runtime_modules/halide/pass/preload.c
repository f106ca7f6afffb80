/* For LD_PRELOAD, in processes that may never load Halide, and whose Halide is not known ahead.
 * When libHalide first calls one of the pass's functions, this has the helper build the pass for
 * that very library, and from then on forwards each call. */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "symbols.h"

/* Each function takes at most nine words, counting where its result goes, and no float. */
#define PARAMETERS void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i
typedef void *Function(PARAMETERS);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *library; /* the pass, or else libHalide */

/* Python loads libHalide privately, so it is found through the code that calls. */
static void *find_halide(void *caller, Dl_info *found) {
    const char *probe = "_ZN6Halide15get_host_targetEv";
    void *address = dlsym(RTLD_NEXT, probe);
    if (!address && dladdr(caller, found)) {
        address = dlsym(dlopen(found->dli_fname, RTLD_LAZY | RTLD_NOLOAD), probe);
    }
    return address && dladdr(address, found) ? dlopen(found->dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                                             : NULL;
}

static void *load_pass(const char *halide) {
    char line[4 * PATH_MAX + 64] = "exec \"$" HELPER_VARIABLE "\" pass '";
    char *end = line + strlen(line);
    for (; *halide; halide++) {
        end = *halide == '\'' ? stpcpy(end, "'\\''") : stpncpy(end, halide, 1);
    }
    strcpy(end, "'");
    FILE *pipe = getenv(HELPER_VARIABLE) ? popen(line, "re") : NULL;
    if (!pipe) {
        return NULL;
    }
    char *path = fgets(line, sizeof(line), pipe);
    pclose(pipe);
    void *pass = path ? dlopen(strtok(path, "\n"), RTLD_NOW) : NULL;
    if (path && !pass) {
        fprintf(stderr, "instrument: pipelines are not profiled (%s)\n", dlerror());
    }
    return pass;
}

static Function *find(const char *symbol, void *caller) {
    pthread_mutex_lock(&mutex);
    if (!library) {
        Dl_info found;
        void *halide = find_halide(caller, &found);
        library = halide ? load_pass(found.dli_fname) : NULL;
        library = library ? library : halide;
    }
    pthread_mutex_unlock(&mutex);
    return (Function *)dlsym(library, symbol);
}

#define FORWARD(name, symbol)                                                                      \
    Function name __asm__(symbol);                                                                 \
    void *name(PARAMETERS) {                                                                       \
        return find(symbol, __builtin_return_address(0))(a, b, c, d, e, f, g, h, i);               \
    }

FORWARD(lower, SYMBOL_LOWER)
FORWARD(flatten, SYMBOL_FLATTEN)
FORWARD(partition, SYMBOL_PARTITION)
FORWARD(compile, SYMBOL_COMPILE)
FORWARD(generate, SYMBOL_GENERATE)
FORWARD(link_for_dsp, SYMBOL_LINK_FOR_DSP)
FORWARD(parse_object, SYMBOL_PARSE_OBJECT)
