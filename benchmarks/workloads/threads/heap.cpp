#include "heap.h"

#include <algorithm>

void heap_push(Heap &heap, uint64_t item) {
    heap.push_back(item);
    std::push_heap(heap.begin(), heap.end(), std::greater<uint64_t>());
}

uint64_t heap_pop(Heap &heap) {
    std::pop_heap(heap.begin(), heap.end(), std::greater<uint64_t>());
    uint64_t item = heap.back();
    heap.pop_back();
    return item;
}

uint32_t edge_cost(uint32_t from, uint32_t to) {
    return 1 + ((from * 2654435761u ^ to * 40503u) >> 24);
}
