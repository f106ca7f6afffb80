/* Builds, hashes and frees a tree and some lists, in rounds of a few milliseconds. The functions
 * that free them are recursive: each call does little itself, but some enclose thousands more. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

enum { TREE_DEPTH = 14, LISTS = 100, LIST_LENGTH = 200, HASH_TURNS = 400 * 1000 };

typedef struct Node {
    struct Node *left, *right;
    uint64_t value;
} Node;

NOINLINE static Node *new_node(Node *left, Node *right, uint64_t value) {
    Node *node = malloc(sizeof(Node));
    *node = (Node){left, right, value};
    return node;
}

NOINLINE static Node *build_tree(int depth) {
    return depth ? new_node(build_tree(depth - 1), build_tree(depth - 1), (uint64_t)depth) : NULL;
}

NOINLINE static Node *build_list(void) {
    Node *list = NULL;
    for (uint64_t i = 0; i < LIST_LENGTH; i++) {
        list = new_node(NULL, list, i);
    }
    return list;
}

/* This and the next return the sum of the values that they free. */
NOINLINE static uint64_t free_tree(Node *tree) {
    if (!tree) {
        return 0;
    }
    uint64_t sum = tree->value + free_tree(tree->left) + free_tree(tree->right);
    free(tree);
    return sum;
}

NOINLINE static uint64_t free_list(Node *list) {
    uint64_t sum = list->value + (list->right ? free_list(list->right) : 0);
    free(list);
    return sum;
}

NOINLINE static uint64_t hash(uint64_t state) {
    for (int i = 0; i < HASH_TURNS; i++) {
        state = (state ^ state >> 29) * 6364136223846793005u + 1;
    }
    return state;
}

int main(int argc, char **argv) {
    int scale = argc > 1 ? atoi(argv[1]) : 10;
    uint64_t state = 1;
    for (int round = 0; round < 25 * scale; round++) {
        Node *tree = build_tree(TREE_DEPTH);
        state = hash(state) + free_tree(tree);
        for (int i = 0; i < LISTS; i++) {
            state += free_list(build_list());
        }
    }
    printf("%llu\n", (unsigned long long)state);
    return 0;
}
