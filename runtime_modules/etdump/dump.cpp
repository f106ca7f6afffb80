// Writes a model's first runs as a standard ETDump, beside the profile.
//
// A flatbuffer's offsets point forward, so the file starts with room for each run's offset and
// grows by whole runs. The count of runs is stored last: after a crash the file is still whole.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstddef>

#include "etdump.h"

namespace {

// Each table follows its own vtable: two sizes, then where each field is, or 0.
struct DumpHead {
    uint32_t size; // of all that follows
    uint32_t root = offsetof(DumpHead, to_vtable) - offsetof(DumpHead, root);
    char identifier[4] = {'E', 'D', '0', '0'};
    uint16_t vtable[4] = {8, 8, 0, 4};
    int32_t to_vtable = sizeof(vtable);
    uint32_t to_runs = 4;
    uint32_t run_count;
};

struct RunTable {
    uint16_t vtable[6] = {12, 12, 4, 0, 0, 8};
    int32_t to_vtable = sizeof(vtable);
    uint32_t to_name;
    uint32_t to_events = 4;
    uint32_t event_count;
};

// An Event, and the ProfileEvent in it.
struct EventTables {
    uint16_t vtable[4] = {6, 8, 4, 0};
    int32_t to_vtable = sizeof(vtable);
    uint32_t to_profile = 4 + sizeof(profile_vtable);
    uint16_t profile_vtable[12] = {20, 48, 0, 8, 12, 16, 0, 0, 32, 40, 0, 0};
    int32_t to_profile_vtable = sizeof(profile_vtable);
    uint32_t to_name;
    int32_t chain;
    int32_t instruction;
    int32_t delegate_id;
    uint32_t to_metadata;
    uint32_t unused[2];
    uint64_t start;
    uint64_t end;
};

enum { NAME_SLOT = 2, DELEGATE_NAME_SLOT = 6, METADATA_SLOT = 7 }; // in `profile_vtable`

constexpr size_t aligned(size_t size) {
    return (size + 7) / 8 * 8;
}

// Opens a dump for writing. A new one is for its owner alone, as the profile is. If root makes it
// in another user's folder, as under `sudo -E`, it is given to that folder's owner and group.
int open_dump(char *path) {
    const int flags = O_WRONLY | O_CLOEXEC | O_NOFOLLOW;
    int file = open(path, flags);
    char *slash = strrchr(path, '/');
    if (file >= 0 || errno != ENOENT || !slash) {
        return file;
    }
    // The folder is held open, so that the one whose owner we ask for is the one we write in.
    *slash = '\0';
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *slash = '/';
    if (folder < 0) {
        return -1;
    }
    file = openat(folder, slash + 1, flags | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    struct stat status;
    if (file >= 0 && geteuid() == 0 && fstat(folder, &status) == 0 && status.st_uid != 0) {
        // If root may not do it, the dump stays root's.
        [[maybe_unused]] int result = fchown(file, status.st_uid, status.st_gid);
    }
    close(folder);
    return file;
}

// One run's events, as the tables that they will be in the file.
class Block {
  public:
    void begin(Model *model, const char *block_name) {
        finish();
        bool is_load = strcmp(block_name, "Execute") != 0;
        uint32_t begun = observe(model->blocks_begun);
        if (begun < model->blocks_wanted && !(is_load && begun) &&
            __atomic_fetch_add(&model->blocks_begun, 1, __ATOMIC_RELAXED) < model->blocks_wanted) {
            owner = model;
            snprintf(name, sizeof(name), "%s", block_name);
        }
    }

    void add(const Occurrence &run) {
        if (!owner) {
            return;
        }
        const Key &key = run.event->key;
        size_t name_size = strlen(key.name), at = size;
        size_t metadata_at = sizeof(EventTables) + aligned(4 + name_size + 1);
        if (!grow(metadata_at + aligned(4 + run.metadata_size))) {
            return;
        }
        EventTables tables = {};
        tables.chain = key.chain;
        tables.instruction = key.instruction;
        tables.delegate_id = key.delegate_id;
        tables.start = run.start;
        tables.end = run.end;
        tables.to_name = sizeof(tables) - offsetof(EventTables, to_name);
        tables.to_metadata = (uint32_t)(metadata_at - offsetof(EventTables, to_metadata));
        tables.unused[0] = (uint32_t)(size - at); // finish() steps by it
        const uint16_t table = offsetof(EventTables, to_profile_vtable);
        if (name_size) {
            int slot = key.source == FROM_RUNTIME ? NAME_SLOT : DELEGATE_NAME_SLOT;
            tables.profile_vtable[slot] = offsetof(EventTables, to_name) - table;
        }
        if (run.metadata_size) {
            tables.profile_vtable[METADATA_SLOT] = offsetof(EventTables, to_metadata) - table;
        }
        memcpy(bytes + at, &tables, sizeof(tables));
        put_vector(bytes + at + sizeof(tables), key.name, name_size);
        put_vector(bytes + at + metadata_at, run.metadata, run.metadata_size);
        event_count++;
    }

    void finish() {
        if (owner && event_count && owner->generation == core->generation()) {
            write_out();
        }
        free(bytes);
        *this = Block();
    }

  private:
    Model *owner = nullptr; // null while runs are not wanted
    char name[32] = "";
    char *bytes = nullptr;
    size_t size = 0, capacity = 0;
    uint32_t event_count = 0;

    static void put_vector(char *place, const void *data, size_t count) {
        uint32_t length = (uint32_t)count;
        memcpy(place, &length, sizeof(length));
        if (count) {
            memcpy(place + sizeof(length), data, count);
        }
    }

    bool grow(size_t more) {
        if (size + more > capacity) {
            char *larger = (char *)realloc(bytes, 2 * (size + more));
            if (!larger) {
                return false;
            }
            bytes = larger;
            capacity = 2 * (size + more);
        }
        memset(bytes + size, 0, more);
        size += more;
        return true;
    }

    // The RunData table, its offsets and its name, which go before the events.
    char *make_head(size_t head_size) const {
        char *head = (char *)calloc(1, head_size);
        if (head) {
            size_t name_at = sizeof(RunTable) + 4 * event_count;
            RunTable table = {};
            table.to_name = (uint32_t)(name_at - offsetof(RunTable, to_name));
            table.event_count = event_count;
            memcpy(head, &table, sizeof(table));
            put_vector(head + name_at, name, strlen(name));
            for (size_t at = 0, slot = sizeof(table); at < size; slot += 4) {
                *(uint32_t *)(head + slot) =
                    (uint32_t)(head_size + at + offsetof(EventTables, to_vtable) - slot);
                at += ((EventTables *)(bytes + at))->unused[0];
            }
        }
        return head;
    }

    int open_file() const {
        char path[PATH_MAX];
        const char *profile = core->profile_path();
        int stem = (int)(strrchr(profile, '.') - profile);
        int length = snprintf(path, sizeof(path), "%.*s.%.40s-%04x.etdump", stem, profile,
                              owner->names, (unsigned)(owner->id & 0xffff));
        if (length >= (int)sizeof(path)) {
            return -1;
        }
        while (char *slash = strchr(path + stem, '/')) {
            *slash = '_';
        }
        return open_dump(path);
    }

    // A dump that cannot be written costs the profile nothing.
    void write_out() const {
        Locked locked;
        int saved_errno = errno;
        size_t at = owner->dump_size ? owner->dump_size
                                     : aligned(sizeof(DumpHead) + 4 * owner->blocks_wanted);
        size_t head_size = aligned(sizeof(RunTable) + 4 * event_count + 4 + strlen(name) + 1);
        size_t end = at + head_size + size, slot = sizeof(DumpHead) + 4 * owner->blocks_written;
        rlimit limit = {};
        getrlimit(RLIMIT_FSIZE, &limit);
        char *head = end < INT32_MAX && end <= limit.rlim_cur ? make_head(head_size) : nullptr;
        int file = head ? open_file() : -1;
        auto put = [&](const void *data, size_t count, size_t offset) {
            return pwrite(file, data, count, (off_t)offset) == (ssize_t)count;
        };
        uint32_t to_run = (uint32_t)(at + offsetof(RunTable, to_vtable) - slot);
        DumpHead dump = {};
        dump.size = (uint32_t)(end - sizeof(dump.size));
        dump.run_count = owner->blocks_written + 1;
        if (file >= 0 && put(head, head_size, at) && put(bytes, size, at + head_size) &&
            put(&to_run, sizeof(to_run), slot) && put(&dump, sizeof(dump), 0)) {
            owner->blocks_written++;
            owner->dump_size = (uint32_t)end;
        }
        if (file >= 0) {
            close(file);
        }
        free(head);
        errno = saved_errno;
    }
};

} // namespace
