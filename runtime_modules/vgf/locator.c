/* Linked into a program that uses Vulkan: finds the layer, and tells the loader where it is.
 *
 * The layer is an implicit one, which puts it next to the app and leaves the user's own layers and
 * their order alone. instrument/vgf/building.py does the same for `instrument run`.
 * Android's loader takes its layers from the system's settings instead. */
#ifndef __ANDROID__
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../core/instrument_core.h"
#include "records.h"

#define FOLDER "/instrument/vgf"
#define MANIFESTS "/vulkan/implicit_layer.d"
#define ALREADY_FOUND "_INSTRUMENT_VGF_LAYER"

__attribute__((visibility("hidden"))) extern const ElfW(Ehdr) __ehdr_start;

static int find_own_file(struct dl_phdr_info *image, size_t size, void *path) {
    (void)size;
    if ((uintptr_t)image->dlpi_phdr != (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff) {
        return 0;
    }
    return realpath(*image->dlpi_name ? image->dlpi_name : "/proc/self/exe", path) ? 1 : -1;
}

/* Another user could put a library of theirs into a shared folder such as /tmp. */
static bool is_trusted(char *path, size_t end, const char *tail) {
    struct stat status;
    return (size_t)snprintf(path + end, PATH_MAX - end, "%s", tail) < PATH_MAX - end &&
           lstat(path, &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0);
}

/* In the binary's folder, or one above it. */
static bool find_layer(char *path) {
    if (dl_iterate_phdr(find_own_file, path) != 1) {
        return false;
    }
    for (char *slash; (slash = strrchr(path, '/')); *slash = 0) {
        size_t end = (size_t)(slash - path);
        if (is_trusted(path, end, "/instrument") &&
            is_trusted(path, end, FOLDER MANIFESTS "/instrument.json") &&
            is_trusted(path, end, FOLDER)) {
            return !strchr(path, ':'); /* which a search path cannot hold */
        }
    }
    return false;
}

static void append(const char *variable, const char *start, const char *folder, const char *tail) {
    char *value = NULL;
    if (asprintf(&value, "%s:%s%s", start, folder, tail) >= 0) {
        setenv(variable, value, 1);
        free(value);
    }
}

__attribute__((constructor(101))) static void switch_layer_on(void) {
    const InstrumentCore *core = instrument_core();
    char folder[PATH_MAX];
    if (!core || core->version < 2 || getenv(ALREADY_FOUND)) {
        return;
    }
    if (!find_layer(folder)) {
        MissingRecord *record = (MissingRecord *)core->keep_record(VGF_MODULE, sizeof(*record));
        if (record) {
            record->tag = 'N';
        }
        return;
    }
    const char *usual = getenv("XDG_CONFIG_DIRS"), *only = getenv("VK_IMPLICIT_LAYER_PATH");
    append("XDG_CONFIG_DIRS", usual && *usual ? usual : "/etc/xdg", folder, "");
    if (only) {
        append("VK_IMPLICIT_LAYER_PATH", only, folder, MANIFESTS);
    }
    setenv(ALREADY_FOUND, folder, 1);
}
#endif
