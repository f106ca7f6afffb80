/* The call tree. Nodes are only ever added. */
#include "cortex_m.h"

/* Once only these are left, a function gets one node for all its new paths. */
enum { SPARE_NODES = NODE_COUNT / 4, FINGERPRINT_HALFWORDS = 6 };
enum { TRIAL_CALLS = 16 }; /* that the hooks' costs are measured on */

static bool has_room(uint32_t nodes) {
    return state.size + nodes * sizeof(Node) <= offsetof(State, frames);
}

static Node *node_add(Link *list, Link parent, uint32_t address) {
    if (!has_room(1)) {
        return NULL;
    }
    Node *node = (Node *)((char *)&state + state.size);
    node->address = address;
    node->parent = parent;
    node->sibling = *list;
    *list = link_to(node);
    uint32_t hash = 0;
    for (int i = 0; parent && address != FURTHER_PATHS && i < FINGERPRINT_HALFWORDS; i++) {
        hash = hash * 31 + ((const uint16_t *)(address - 1))[i];
    }
    __asm__ volatile("" ::: "memory"); /* a debugger may stop here, and read up to `size` */
    state.size += sizeof(Node);
    state.fingerprint += hash;
    return node;
}

HOT Node *node_find(Link link, uint32_t address) {
    for (; link; link = node_at(link)->sibling) {
        if (node_at(link)->address == address) {
            return node_at(link);
        }
    }
    return NULL;
}

COLD Node *child_of(Node *parent, uint32_t address) {
    Node *node = node_find(parent->child, address);
    return node ? node : node_add(&parent->child, link_to(parent), address);
}

/* For a function that is not yet a child. Recursion goes back to the node that is open. */
COLD Node *path_for(Node *parent, uint32_t address) {
    Node *above = parent;
    for (; above->parent; above = node_at(above->parent)) {
        if (above->address == address) {
            return above;
        }
    }
    if (!has_room(SPARE_NODES)) {
        state.doubts |= PATHS_FOLDED;
        parent = child_of(above, FURTHER_PATHS);
    }
    return parent ? child_of(parent, address) : NULL;
}

/* A report takes the hooks' cost off each node's parent, which here may not be the caller. */
COLD Node *detour_for(Node *caller, uint32_t address) {
    Node *node = path_for(caller, address);
    if (node) {
        uint32_t cost = (state.cost_to_caller + node->calls % TRIAL_CALLS) / TRIAL_CALLS;
        node_at(node->parent)->self += cost;
        caller->self -= cost;
    }
    return node;
}

/* Closes the calls at `stack` and below. Returns the function that was at `stack`, or 0. */
HOT uint32_t close_calls(Node *lane, uint32_t stack) {
    uint32_t closed = 0;
    for (Frame *frame; (frame = lane->top) && frame->stack <= stack;) {
        closed = frame->stack == stack ? frame->node->address : 0;
        lane->top = frame->outer;
        frame->outer = state.free_frames;
        state.free_frames = frame;
    }
    return closed;
}

HOT Node *innermost(Node *lane) {
    return lane->top ? lane->top->node : lane;
}

HOT void open_call(Node *lane, uint32_t address, uint32_t stack) {
    close_calls(lane, stack);
    Node *parent = innermost(lane), *node = node_find(parent->child, address);
    if (!node && !(node = detour_for(parent, address))) {
        state.doubts |= CALLS_LOST;
        return;
    }
    if (!++node->calls) {
        node->calls_high++;
    }
    Frame *frame = state.free_frames;
    if (frame) {
        state.free_frames = frame->outer;
        frame->stack = stack;
        frame->node = node;
        frame->outer = lane->top;
        lane->top = frame;
    } else {
        state.lacked_frames = true;
        state.doubts |= node == parent ? 0 : TOO_DEEP;
    }
}
