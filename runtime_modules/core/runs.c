/* Chooses the run that a process belongs to.
 *
 * A run is a folder of profiles, named after the key of the process that leads it. Descendants find
 * it by looking at their ancestors in /proc, so the program's environment stays as it was. */
#include "core.h"

enum {
    ANCESTOR_LIMIT = 64,
    BOOT_ID_DIGITS = 8,
    STAT_CAPACITY = 512,
    FIELDS_FROM_PARENT_TO_START = 18, /* in /proc/PID/stat */
};

/* What /proc says about a process. */
typedef struct {
    char boot[BOOT_ID_DIGITS + 1]; /* the start of the machine's boot id */
    char key[KEY_CAPACITY];        /* BOOT-START-PID, which no other process ever has */
    uint64_t parent;               /* its parent's pid */
    bool is_launcher;
} Identity;

/* Launchers are programs that start many processes as one job. Their names are written as in
 * /proc/PID/stat: cut to 15 bytes, in brackets, and followed by a space. */
static const char LAUNCHERS[][20] = {
    "(ctest) ",   "(mpirun) ", "(mpirun.openmpi) ",  "(mpirun.mpich) ",  "(mpiexec) ",
    "(orterun) ", "(orted) ",  "(mpiexec.openmpi) ", "(mpiexec.hydra) ", "(mpiexec.mpich) ",
    "(prterun) ", "(prted) ",  "(hydra_pmi_proxy) ", "(xargs) ",         "(parallel) ",
};

static bool is_launcher(const char *name) {
    for (size_t i = 0; i < COUNT_OF(LAUNCHERS); i++) {
        if (starts_with(name, LAUNCHERS[i])) {
            return true;
        }
    }
    return false;
}

/* Fills in the identity of a process. `identity->boot` must be set already. Returns false if there
 * is no such process, and the key then has 0 for its start time. */
static bool identify(uint64_t pid, Identity *identity) {
    char line[STAT_CAPACITY];
    Text path = TEXT_IN(identity->key); /* borrowed until the key is written */
    text_add(&path, "/proc/");
    text_add_number(&path, pid);
    text_add(&path, "/stat");
    bool exists = read_small_file(path.data, line, sizeof(line));

    /* The line is "PID (NAME) STATE PARENT ...", where NAME may hold anything. */
    identity->is_launcher = is_launcher(skip_fields(line, 1));
    const char *cursor = skip_fields(after_last(line, ')'), 2);
    const char *start = skip_fields(cursor, FIELDS_FROM_PARENT_TO_START);
    identity->parent = parse_number(&cursor, 10);

    Text key = TEXT_IN(identity->key);
    text_add(&key, identity->boot);
    text_add_char(&key, '-');
    text_add_number(&key, parse_number(&start, 10));
    text_add_char(&key, '-');
    text_add_number(&key, pid);
    return exists;
}

static void identify_self(Identity *self) {
    read_small_file("/proc/sys/kernel/random/boot_id", self->boot, sizeof(self->boot));
    identify((uint64_t)PROCESS->pid, self);
}

static void name_run(const char *name) {
    Text run = TEXT_IN(PROCESS->run);
    text_add_name(&run, name);
}

/* Returns whether a process leads a run that this one may write to. */
static bool has_run(long folder, const Identity *process) {
    return SYSCALL(faccessat, folder, process->key, W_OK) == 0;
}

/* Sets PROCESS->run. `folder` is a descriptor of the folder that holds the runs.
 *
 * Unless INSTRUMENT_RUN names the run, its leader is the outermost ancestor that is a launcher or
 * already has a run, or else this process. The parent of an MPI rank counts as a launcher, whatever
 * its name. */
static void choose_run(long folder, const Identity *self) {
    const char *named = SETTING("INSTRUMENT_RUN");
    if (named) {
        name_run(named);
        return;
    }
    bool is_rank = SETTING("PMIX_RANK") || SETTING("PMI_RANK");
    Identity ancestor = *self;
    name_run(self->key);
    for (int i = 0; i < ANCESTOR_LIMIT && ancestor.parent; i++) {
        if (!identify(ancestor.parent, &ancestor)) {
            break;
        }
        bool is_parent_of_rank = is_rank && i == 0;
        if (ancestor.is_launcher || is_parent_of_rank || has_run(folder, &ancestor)) {
            name_run(ancestor.key);
        }
    }
}
