/* Linked into each program that uses Vulkan. At start-up it finds the layer's folder near the
 * program, and sets the environment variables by which the Vulkan loader finds the layer.
 * instrument/modules/vgf/building.py sets the same ones for `instrument run`.
 *
 * The layer is an implicit one. That puts it next to the app, and leaves the user's own layers and
 * their order alone. Android's loader takes its layers from the system's settings instead. */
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

#define GENERATED_FOLDER "/instrument"
#define LAYER_FOLDER GENERATED_FOLDER "/vgf"
/* The loader looks here, under each folder of XDG_CONFIG_DIRS. */
#define MANIFEST_FOLDER "/vulkan/implicit_layer.d"
#define DEFAULT_CONFIG_DIRS "/etc/xdg"
/* Once this variable is set, other libraries and child processes do not add the layer again. */
#define ALREADY_FOUND "_INSTRUMENT_VGF_LAYER"

/* The first version of InstrumentCore that has `keep_record`. */
enum { OLDEST_CORE_VERSION = 2 };

/* What find_own_file() returns. dl_iterate_phdr() stops at any value but 0, and returns it. */
enum { KEEP_LOOKING = 0, FOUND = 1, FAILED = -1 };

/* The linker defines this: the ELF header of the binary that this code is linked into. */
__attribute__((visibility("hidden"))) extern const ElfW(Ehdr) __ehdr_start;

/* Writes the real path of `image` into `path`, if that is the binary which holds this code. */
static int find_own_file(struct dl_phdr_info *image, size_t size, void *path) {
    (void)size;
    if ((uintptr_t)image->dlpi_phdr != (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff) {
        return KEEP_LOOKING;
    }
    /* The main program has an empty name. */
    const char *name = *image->dlpi_name ? image->dlpi_name : "/proc/self/exe";
    return realpath(name, path) ? FOUND : FAILED;
}

/* Replaces what follows the first `length` bytes of `path` by `tail`. Then it tells whether that
 * file exists and belongs to this user or to root. Another user could put a library of theirs into
 * a shared folder such as /tmp. */
static bool extend_to_trusted(char *path, size_t length, const char *tail) {
    size_t room = PATH_MAX - length;
    if ((size_t)snprintf(path + length, room, "%s", tail) >= room) {
        return false;
    }
    struct stat status;
    return lstat(path, &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0);
}

/* Looks for the layer's folder in the binary's own folder, and then in each one above it. On
 * success, `path` holds the layer's folder. */
static bool find_layer(char *path) {
    if (dl_iterate_phdr(find_own_file, path) != FOUND) {
        return false;
    }
    for (char *slash = strrchr(path, '/'); slash; slash = strrchr(path, '/')) {
        size_t length = (size_t)(slash - path);
        /* The layer's folder is checked last, so that it stays in `path`. */
        if (extend_to_trusted(path, length, GENERATED_FOLDER) &&
            extend_to_trusted(path, length, LAYER_FOLDER MANIFEST_FOLDER "/instrument.json") &&
            extend_to_trusted(path, length, LAYER_FOLDER)) {
            return !strchr(path, ':'); /* a search path cannot hold a colon */
        }
        *slash = '\0';
    }
    return false;
}

/* Sets a variable to the search path `before`, followed by one more folder. */
static void extend_search_path(const char *variable, const char *before, const char *folder,
                               const char *subfolder) {
    char *value = NULL;
    if (asprintf(&value, "%s:%s%s", before, folder, subfolder) >= 0) {
        setenv(variable, value, 1);
        free(value);
    }
}

static void tell_loader(const char *folder) {
    const char *config_dirs = getenv("XDG_CONFIG_DIRS");
    if (!config_dirs || !*config_dirs) {
        config_dirs = DEFAULT_CONFIG_DIRS;
    }
    extend_search_path("XDG_CONFIG_DIRS", config_dirs, folder, "");
    /* If this variable is set, the loader looks for implicit layers nowhere else. */
    const char *layer_path = getenv("VK_IMPLICIT_LAYER_PATH");
    if (layer_path) {
        extend_search_path("VK_IMPLICIT_LAYER_PATH", layer_path, folder, MANIFEST_FOLDER);
    }
    setenv(ALREADY_FOUND, folder, 1);
}

/* Leaves a record from which the report can say why no graph was timed. */
static void record_missing_layer(const InstrumentCore *core) {
    NoLayerRecord *record = (NoLayerRecord *)core->keep_record(VGF_MODULE, sizeof(*record));
    if (record) {
        record->tag = TAG_NO_LAYER;
    }
}

/* 101 is the earliest priority that is not reserved. The program's own constructors may start
 * Vulkan. */
__attribute__((constructor(101))) static void switch_layer_on(void) {
    const InstrumentCore *core = instrument_core();
    if (!core || core->version < OLDEST_CORE_VERSION || getenv(ALREADY_FOUND)) {
        return;
    }
    char folder[PATH_MAX];
    if (find_layer(folder)) {
        tell_loader(folder);
    } else {
        record_missing_layer(core);
    }
}
#endif
