/* Where profiles go. Nothing is baked in: the place follows from where the binary is now. */
#include "core.h"

enum { FOLDER_PERMISSIONS = 0777 };

static void add_absolute_path(Text *folder, const char *path) {
    if (*path != '/' && SYSCALL(getcwd, folder->data, folder->capacity) > 0) {
        text_cut(folder, length_of(folder->data));
        text_add_char(folder, '/');
    }
    text_add(folder, path);
}

/* Looks above `binary` for a build tree of this user's that was configured with the switch. */
static bool add_build_tree_folder(Text *folder, const char *binary) {
    text_add(folder, binary);
    for (size_t end = folder->length; end-- > 0;) {
        if (folder->data[end] != '/') {
            continue;
        }
        struct stat status;
        text_cut(folder, end);
        text_add(folder, "/instrument/plan.json");
        if (SYSCALL(newfstatat, AT_FDCWD, folder->data, &status, 0) == 0 &&
            status.st_uid == SYSCALL(geteuid, 0)) {
            text_cut(folder, end);
            text_add(folder, "/instrument/profiles");
            return true;
        }
    }
    *folder = text_in(folder->data, folder->capacity);
    return false;
}

#ifdef __ANDROID__
/* Newer releases name an app's cache in TMPDIR, wherever the app is stored. */
static bool add_state_folder(Text *folder) {
    const char *temporary =
        find_setting(PROCESS->environment ? *PROCESS->environment : NULL, "TMPDIR");
    if (temporary && *temporary == '/') {
        text_add(folder, temporary);
    } else {
        add_cache_folder(folder);
    }
    long error = SYSCALL(faccessat, AT_FDCWD, folder->data, F_OK);
    if (error) {
        complain_of_output(folder->data, error);
    }
    text_add(folder, "/instrument");
    return !error;
}
#else
static bool add_state_folder(Text *folder) {
    const char *state = SETTING("XDG_STATE_HOME");
    if (state && *state == '/') {
        text_add(folder, state);
    } else if (SETTING("HOME")) {
        add_absolute_path(folder, SETTING("HOME"));
        text_add(folder, "/.local/state");
    } else {
        complain("has no folder for a profile", "", "HOME is not set", "set INSTRUMENT_OUTPUT");
        return false;
    }
    text_add(folder, "/instrument");
    return true;
}
#endif

/* Opens a folder, making it and its parents if need be. */
static long open_folder(char *path) {
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    long fd = SYSCALL(openat, AT_FDCWD, path, flags);
    if (fd != -ENOENT) {
        return fd;
    }
    long cause = fd;
    for (size_t end = 1, length = length_of(path); end <= length; end++) {
        char next = path[end];
        if (next == '/' || !next) {
            path[end] = 0;
            long result = SYSCALL(mkdirat, AT_FDCWD, path, FOLDER_PERMISSIONS);
            cause = cause == -ENOENT && result < 0 && result != -EEXIST ? result : cause;
            path[end] = next;
        }
    }
    fd = SYSCALL(openat, AT_FDCWD, path, flags);
    return fd < 0 ? cause : fd;
}

/* Sets the process's folder and run, and makes both. */
static bool prepare_folder(const char *binary, const Identity *self) {
    Text folder = TEXT_IN(PROCESS->folder);
    const char *named = SETTING("INSTRUMENT_OUTPUT");
    if (named) {
        add_absolute_path(&folder, named);
    } else if (!add_build_tree_folder(&folder, binary) && !add_state_folder(&folder)) {
        return false;
    }
    long fd = folder.overflowed ? -ENAMETOOLONG : open_folder(folder.data);
    long result = fd;
    if (fd >= 0) {
        choose_run(fd, self);
        result = SYSCALL(mkdirat, fd, PROCESS->run, FOLDER_PERMISSIONS);
        if (result == 0 && !named) {
            drop_old_runs(fd, self);
        }
        SYSCALL(close, fd);
    }
    if (result < 0 && result != -EEXIST) {
        complain_of_output(folder.data, result);
        return false;
    }
    return true;
}
