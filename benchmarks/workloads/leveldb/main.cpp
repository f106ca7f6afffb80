// Random writes, random reads and a scan, on a new database in the working folder.
#include <cstdio>
#include <cstdlib>
#include <leveldb/db.h>
#include <random>

static size_t exercise(leveldb::DB &db, std::mt19937 &random) {
    const int keys = 100000;
    auto key = [&] {
        return "key-" + std::to_string(1000000 + random() % keys);
    };
    std::string value(100, 'v');
    size_t found = 0;
    for (int i = 0; i < keys; i++) {
        db.Put({}, key(), value);
    }
    db.CompactRange(nullptr, nullptr); // so that reads do not race the background thread
    for (int i = 0; i < keys; i++) {
        found += db.Get({}, key(), &value).ok();
    }
    leveldb::Iterator *cursor = db.NewIterator({});
    for (cursor->SeekToFirst(); cursor->Valid(); cursor->Next()) {
        found++;
    }
    delete cursor;
    return found;
}

int main(int argc, char **argv) {
    int scale = argc > 1 ? std::atoi(argv[1]) : 10;
    leveldb::Options options;
    options.create_if_missing = true;
    std::mt19937 random(1);
    size_t found = 0;
    for (int round = 0; round < (scale + 4) / 5; round++) {
        leveldb::DB *db = nullptr;
        if (!leveldb::DB::Open(options, "database", &db).ok()) {
            return 1;
        }
        found += exercise(*db, random);
        delete db;
        leveldb::DestroyDB("database", options);
    }
    std::printf("%zu\n", found);
}
