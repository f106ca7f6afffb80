// Two threads find shortest paths on a grid, both in the same small functions.
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "heap.h"

static const uint32_t SIDE = 256, CELLS = SIDE * SIDE;

static uint64_t farthest_from(uint32_t start) {
    std::vector<uint32_t> distance(CELLS, UINT32_MAX);
    Heap heap;
    uint64_t reached = 0;
    distance[start] = 0;
    heap_push(heap, start);
    while (!heap.empty()) {
        uint64_t item = heap_pop(heap);
        uint32_t cell = item % CELLS;
        reached = item / CELLS;
        for (uint32_t step : {1u, CELLS - 1, SIDE, CELLS - SIDE}) {
            uint32_t next = (cell + step) % CELLS;
            uint64_t cost = reached + edge_cost(cell, next);
            if (cost < distance[next]) {
                distance[next] = cost;
                heap_push(heap, cost * CELLS + next);
            }
        }
    }
    return reached;
}

static void search(int rounds, uint32_t seed, uint64_t *sum) {
    for (int round = 0; round < rounds; round++) {
        *sum += farthest_from((seed + round * 7919) % CELLS);
    }
}

int main(int argc, char **argv) {
    int rounds = 4 * (argc > 1 ? std::atoi(argv[1]) : 10);
    uint64_t sums[2] = {0, 0};
    std::thread first(search, rounds, 1, &sums[0]);
    std::thread second(search, rounds, 2, &sums[1]);
    first.join();
    second.join();
    std::printf("%llu\n", (unsigned long long)(sums[0] + sums[1]));
}
