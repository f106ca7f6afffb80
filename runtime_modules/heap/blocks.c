/* Finds a live block by its address.
 *
 * Each granule of the address space has an entry, and a granule is so small that no two blocks
 * start in one. The entries are in a table of three levels, whose parts are mapped as they are
 * needed. An entry needs no lock: the allocator gives its address to one thread at a time.
 *
 * An entry has the address of the block's path, and above that its size. A large block has
 * LARGE_BLOCK there, and a second entry for its size. Those lie beyond the last address. */
#include "heap.h"

enum { LARGEST_TABLE_CHUNK = 64 * 1024 * 1024, LARGE_BLOCK = (1 << (64 - ADDRESS_BITS)) - 1 };

static inline BlockEntry entry_make(const HeapPath *path, size_t size) {
    return (BlockEntry)size << ADDRESS_BITS | (uintptr_t)path;
}

static inline size_t entry_size(BlockEntry entry) {
    return entry >> ADDRESS_BITS;
}

static inline HeapPath *entry_path(BlockEntry entry) {
    return (HeapPath *)(entry % ((BlockEntry)1 << ADDRESS_BITS));
}

/* Returns where the entry of a block is in the table. */
static inline uintptr_t place_of_block(uintptr_t address) {
    return address % ((uintptr_t)1 << ADDRESS_BITS);
}

/* Returns where the size of a large block is. Few places are needed, as such blocks are far
 * apart. */
static inline uintptr_t place_of_size(const Heap *heap, uintptr_t address) {
    uintptr_t number = place_of_block(address) / (LARGE_BLOCK / 2 + 1);
    return (uintptr_t)1 << ADDRESS_BITS | number << heap->granule_bits;
}

static inline BlockEntry ***region_of(Heap *heap, uintptr_t place) {
    return &heap->regions[place >> REGION_BITS];
}

static inline BlockEntry **span_in(BlockEntry **region, uintptr_t place) {
    return &region[(place >> SPAN_BITS) % SPANS_PER_REGION];
}

/* Returns the entry at a place, or null if none near it was ever used. */
static inline BlockEntry *entry_find(Heap *heap, uintptr_t place) {
    BlockEntry **region = LOAD_ACQUIRE(*region_of(heap, place));
    BlockEntry *span = region ? LOAD_ACQUIRE(*span_in(region, place)) : NULL;
    return span ? &span[place % (1 << SPAN_BITS) >> heap->granule_bits] : NULL;
}

/* Returns zeroed memory for a part of the table, or null. Unlike allocate(), this does not stop all
 * recording if the program has used up its memory. Needs the lock. */
static void *table_part_create(Heap *heap, size_t size) {
    Arena *arena = &heap->table_memory;
    if (!arena_has(arena, size)) {
        size_t chunk_size = round_up(arena_next_chunk(arena, size, 0, LARGEST_TABLE_CHUNK), size);
        void *chunk = map_if_possible(chunk_size);
        if (!chunk) {
            return NULL;
        }
        arena_fill(arena, chunk, chunk_size);
    }
    arena->next += size;
    return arena->next - size;
}

/* Makes the entry at a place. Returns null if there is no memory. */
NOINLINE static BlockEntry *entry_create(Heap *heap, uintptr_t place) {
    SignalMask mask = lock();
    BlockEntry ***region = region_of(heap, place);
    if (!*region) {
        STORE_RELEASE(*region, table_part_create(heap, SPANS_PER_REGION * sizeof(BlockEntry *)));
    }
    if (*region && !*span_in(*region, place)) {
        size_t size = sizeof(BlockEntry) << (SPAN_BITS - heap->granule_bits);
        STORE_RELEASE(*span_in(*region, place), table_part_create(heap, size));
    }
    unlock(mask);
    BlockEntry *entry = entry_find(heap, place);
    if (!entry) {
        heap_add_flag(heap, HEAP_LOST_BLOCKS);
    }
    return entry;
}

/* Stores an entry, and returns false if there is no memory for it. */
static inline bool entry_store(Heap *heap, uintptr_t place, BlockEntry value) {
    BlockEntry *entry = entry_find(heap, place);
    if (!entry) {
        entry = entry_create(heap, place);
    }
    if (entry) {
        *entry = value;
    }
    return entry != NULL;
}

/* Returns the block that starts at an address. */
static inline Block block_at(Heap *heap, uintptr_t address) {
    const BlockEntry *entry = entry_find(heap, place_of_block(address));
    BlockEntry value = entry ? *entry : 0;
    Block block = {entry_path(value), entry_size(value)};
    if (block.size == LARGE_BLOCK) {
        block.size = *entry_find(heap, place_of_size(heap, address));
    }
    return block;
}

/* Notes that a block starts at an address. */
static inline void block_store(Heap *heap, uintptr_t address, Block block) {
    if (block.size < LARGE_BLOCK || entry_store(heap, place_of_size(heap, address), block.size)) {
        BlockEntry value = entry_make(block.path, smaller(block.size, LARGE_BLOCK));
        entry_store(heap, place_of_block(address), value);
    }
}

/* Returns the block that starts at an address, and forgets it. */
static inline Block block_remove(Heap *heap, uintptr_t address) {
    Block block = block_at(heap, address);
    if (block.path) {
        *entry_find(heap, place_of_block(address)) = 0;
    }
    return block;
}
