/* Runs: which one a process belongs to, and dropping old ones.
 *
 * A run is a folder named after the key of the process that leads it. Descendants find it by
 * looking at their ancestors, so the program's environment stays as it was. */
#include "core.h"

enum {
    KEPT_RUNS = 50,
    SPARE_RUNS = 14, /* so that few starts pay for dropping any */
    ANCESTOR_LIMIT = 64,
    BOOT_ID_DIGITS = 8,
    STAT_CAPACITY = 512,
    FIELDS_FROM_PARENT_TO_START = 18,
    LISTING_CAPACITY = 4096,
};

typedef struct {
    char boot[BOOT_ID_DIGITS + 1];
    char key[KEY_CAPACITY]; /* BOOT-START-PID, which no other process ever has */
    uint64_t parent;
    bool is_launcher;
} Identity;

typedef struct {
    uint64_t inode;
    int64_t offset;
    unsigned short size;
    unsigned char type;
    char name[];
} FolderEntry;

typedef struct {
    long fd;
    long filled;
    long offset;
    _Alignas(FolderEntry) char buffer[LISTING_CAPACITY];
} Listing;

/* Programs that start many processes as one job, as /proc has their names: cut to 15 bytes. */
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

/* Makes `identity` another process's. False if there is none; its key then has no start time. */
static bool identify(uint64_t pid, Identity *identity) {
    char line[STAT_CAPACITY];
    Text path = TEXT_IN(identity->key);
    text_add(&path, "/proc/");
    text_add_number(&path, pid);
    text_add(&path, "/stat");
    bool exists = read_small_file(path.data, line, sizeof(line));

    /* "PID (NAME) STATE PARENT ...", where NAME may hold anything. */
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

/* The leader is the outermost ancestor that is a launcher or already has a run; else this process.
 * The parent of an MPI rank is a launcher, whatever its name. */
static void choose_run(long folder, const Identity *self) {
    if (SETTING("INSTRUMENT_RUN")) {
        name_run(SETTING("INSTRUMENT_RUN"));
        return;
    }
    bool is_rank = SETTING("PMIX_RANK") || SETTING("PMI_RANK");
    Identity ancestor = *self;
    name_run(self->key);
    for (int i = 0; i < ANCESTOR_LIMIT && ancestor.parent; i++) {
        if (!identify(ancestor.parent, &ancestor)) {
            break;
        }
        if (ancestor.is_launcher || (is_rank && i == 0) ||
            SYSCALL(faccessat, folder, ancestor.key, W_OK) == 0) {
            name_run(ancestor.key);
        }
    }
}

static void listing_open(Listing *listing, long parent, const char *name) {
    listing->fd = SYSCALL(openat, parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    listing->filled = listing->offset = 0;
}

/* The next name, or null at the end, where it closes the folder. */
static const char *listing_next(Listing *listing) {
    if (listing->offset >= listing->filled) {
        listing->offset = 0;
        listing->filled =
            SYSCALL(getdents64, listing->fd, listing->buffer, sizeof(listing->buffer));
        if (listing->filled <= 0) {
            SYSCALL(close, listing->fd);
            return NULL;
        }
    }
    const FolderEntry *entry = (const FolderEntry *)(listing->buffer + listing->offset);
    listing->offset += entry->size;
    return entry->name;
}

static bool is_run_key(const char *name) {
    parse_number(&name, 16);
    for (int i = 0; i < 2; i++) {
        if (*name++ != '-') {
            return false;
        }
        parse_number(&name, 10);
    }
    return !*name;
}

static bool leader_lives(const char *run, const Identity *self) {
    Identity leader = *self;
    const char *pid = after_last(run, '-');
    return identify(parse_number(&pid, 10), &leader) && same_string(leader.key, run);
}

/* When a run was last added to, or 0 for what is no run. */
static uint64_t time_of_run(long folder, const char *name) {
    struct stat status;
    if (!is_run_key(name) || SYSCALL(newfstatat, folder, name, &status, AT_SYMLINK_NOFOLLOW)) {
        return 0;
    }
    return (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
}

/* The time of the oldest run that is kept. */
static uint64_t earliest_kept(long folder) {
    uint64_t latest[KEPT_RUNS]; /* newest first */
    size_t count = 0;
    Listing listing;
    listing_open(&listing, folder, ".");
    for (const char *name; (name = listing_next(&listing));) {
        uint64_t time = time_of_run(folder, name);
        for (size_t i = 0; i < count; i++) {
            uint64_t other = latest[i];
            latest[i] = other > time ? other : time;
            time = other > time ? time : other;
        }
        if (count < KEPT_RUNS) {
            latest[count++] = time;
        }
    }
    return count == KEPT_RUNS ? latest[KEPT_RUNS - 1] : 0;
}

/* Only profiles are deleted: a folder that holds anything else stays. */
static void delete_run(long folder, const char *run) {
    Listing listing;
    listing_open(&listing, folder, run);
    for (const char *name; (name = listing_next(&listing));) {
        if (ends_with(name, FORMAT_SUFFIX) || ends_with(name, ".etdump")) {
            SYSCALL(unlinkat, listing.fd, name, 0);
        }
    }
    SYSCALL(unlinkat, folder, run, AT_REMOVEDIR);
}

static bool has_too_many_runs(long folder) {
    /* Most file systems give a folder two links, and one for each folder in it. */
    const unsigned own_links = 2;
    struct stat status;
    if (SYSCALL(newfstatat, folder, ".", &status, 0) == 0 && status.st_nlink > own_links &&
        status.st_nlink <= own_links + KEPT_RUNS + SPARE_RUNS) {
        return false;
    }
    int count = 0;
    Listing listing;
    listing_open(&listing, folder, ".");
    for (const char *name; (name = listing_next(&listing));) {
        count += is_run_key(name);
    }
    return count > KEPT_RUNS + SPARE_RUNS;
}

static void drop_old_runs(long folder, const Identity *self) {
    if (!has_too_many_runs(folder)) {
        return;
    }
    uint64_t earliest = earliest_kept(folder);
    Listing listing;
    listing_open(&listing, folder, ".");
    for (const char *name; (name = listing_next(&listing));) {
        uint64_t time = time_of_run(folder, name);
        if (time && time < earliest && !leader_lives(name, self)) {
            delete_run(folder, name);
        }
    }
}
