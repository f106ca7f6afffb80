// In a file of its own, so that these small functions stay calls.
#pragma once
#include <cstdint>
#include <vector>

using Heap = std::vector<uint64_t>;

void heap_push(Heap &heap, uint64_t item);
uint64_t heap_pop(Heap &heap);
uint32_t edge_cost(uint32_t from, uint32_t to);
