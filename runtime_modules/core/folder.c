/* Chooses the folder for a process's profile, and creates the file in it.
 *
 * No path is compiled in. The folder is the one that INSTRUMENT_OUTPUT names, or else one in the
 * build tree where the binary is now, or else one in the user's state folder. */
#include "core.h"

enum { FOLDER_PERMISSIONS = 0700 };

/* Puts a path into an empty text, after the working folder if the path is relative. */
static void add_absolute_path(Text *folder, const char *path) {
    if (*path != '/' && SYSCALL(getcwd, folder->data, folder->capacity) > 0) {
        text_cut(folder, length_of(folder->data));
        text_add_char(folder, '/');
    }
    text_add(folder, path);
}

/* Looks in the folders above `binary` for a build tree that this user configured with the profiler
 * on. If there is one, puts the path of its profiles into the empty text and returns true. */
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
/* Puts the path for an app's profiles into the empty text, or prints why there is none and returns
 * false. Newer releases of Android name an app's cache in TMPDIR, wherever the app is stored. */
static bool add_state_folder(Text *folder) {
    const char *temporary = find_setting(environment_in(PROCESS->environment), "TMPDIR");
    if (temporary && *temporary == '/') {
        text_add(folder, temporary);
    } else {
        add_cache_folder(folder);
    }
    long error = SYSCALL(faccessat, AT_FDCWD, folder->data, F_OK);
    if (error) {
        print_output_error(folder->data, error);
    }
    text_add(folder, "/instrument");
    return !error;
}
#else
/* Puts the path for the user's profiles into the empty text, or prints why there is none and
 * returns false. */
static bool add_state_folder(Text *folder) {
    const char *state = SETTING("XDG_STATE_HOME");
    if (state && *state == '/') {
        text_add(folder, state);
    } else if (SETTING("HOME")) {
        add_absolute_path(folder, SETTING("HOME"));
        text_add(folder, "/.local/state");
    } else {
        print_error("has no folder for a profile", "", "HOME is not set", "set INSTRUMENT_OUTPUT");
        return false;
    }
    text_add(folder, "/instrument");
    return true;
}
#endif

/* Makes one folder. Returns 0, or a negative errno. */
static long make_folder(char *path) {
    long error = SYSCALL(mkdirat, AT_FDCWD, path, FOLDER_PERMISSIONS);
    if (!error) {
        give_to_folder_owner(path);
    }
    return error;
}

/* Opens a folder, making it and its parents if need be. Returns a descriptor, or a negative errno
 * that says why the first of them could not be made. */
static long open_folder(char *path) {
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    long fd = SYSCALL(openat, AT_FDCWD, path, flags);
    if (fd != -ENOENT) {
        return fd;
    }
    long cause = -ENOENT;
    size_t length = length_of(path);
    for (size_t end = 1; end <= length; end++) {
        char next = path[end];
        if (next == '/' || !next) {
            path[end] = 0;
            long result = make_folder(path);
            if (cause == -ENOENT && result < 0 && result != -EEXIST) {
                cause = result;
            }
            path[end] = next;
        }
    }
    fd = SYSCALL(openat, AT_FDCWD, path, flags);
    return fd < 0 ? cause : fd;
}

/* Chooses the process's run and makes its folder, whose path it leaves in `path`. If it cannot, it
 * prints why and returns false. */
static bool prepare_folder(Text *path, const char *binary, const Identity *self) {
    const char *named = SETTING("INSTRUMENT_OUTPUT");
    if (named) {
        add_absolute_path(path, named);
    } else if (!add_build_tree_folder(path, binary) && !add_state_folder(path)) {
        return false;
    }
    size_t length = path->length;
    long fd = path->overflowed ? -ENAMETOOLONG : open_folder(path->data);
    long result = fd;
    if (fd >= 0) {
        choose_run(fd, self);
        text_add_path(path, PROCESS->run);
        result = make_folder(path->data);
        if (result == 0 && !named) {
            drop_old_runs(fd, self);
        }
        SYSCALL(close, fd);
    }
    if (result < 0 && result != -EEXIST) {
        text_cut(path, length);
        print_output_error(path->data, result);
        return false;
    }
    return true;
}

/* Creates the file RUN/PROGRAM-PID-NONCE.iprof. It gets its suffix only once it is fit to be read.
 * If that fails, this prints why and returns false. Needs the lock. */
static bool profile_create(const char *binary, const Identity *self) {
    Text path = TEXT_IN(PROCESS->path);
    if (!prepare_folder(&path, binary, self)) {
        return false;
    }
    size_t folder_length = path.length;
    text_add_path(&path, PROCESS->program);
    text_add_char(&path, '-');
    text_add_number(&path, (uint64_t)PROCESS->pid);
    text_add_char(&path, '-');
    text_add_number(&path, PROCESS->file.first_header.started_ns % NS_PER_SECOND);
    char *draft = memcpy(PROCESS->maps_buffer, path.data, path.length + 1);
    text_add(&path, FORMAT_SUFFIX);

    long error = path.overflowed ? -ENAMETOOLONG : file_create(draft);
    if (!error) {
        file_add_property("process", self->key); /* tells a running process from a killed one */
        file_add_property("program", PROCESS->program);
        file_add_property("run", PROCESS->run);
        error = SYSCALL(renameat, AT_FDCWD, draft, AT_FDCWD, path.data);
    }
    if (error) {
        SYSCALL(unlinkat, AT_FDCWD, draft, 0);
        text_cut(&path, folder_length);
        print_output_error(path.data, error);
    }
    return !error;
}

/* Deletes this process's file, and its run's folder if that leaves it empty. Takes the lock. */
MAYBE_UNUSED static void profile_discard(void) {
    SignalMask mask = lock();
    if (*PROCESS->unforked && !PROCESS->fork) {
        char *name = (char *)after_last(PROCESS->path, '/');
        SYSCALL(unlinkat, AT_FDCWD, PROCESS->path, 0);
        name[-1] = 0;
        SYSCALL(unlinkat, AT_FDCWD, PROCESS->path, AT_REMOVEDIR);
        name[-1] = '/';
    }
    unlock(mask);
}
