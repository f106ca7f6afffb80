/* Checks at compile time that the offsets in layout.h, which the hooks' assembly uses, are those of
 * the C structures. */
#pragma once

#include "image.h"
#include "layout.h"
#include "threads.h"

#define ASSERT_OFFSET(type, field, offset) _Static_assert(offsetof(type, field) == offset, #offset)
ASSERT_OFFSET(Image, base_block, IMAGE_BASE_BLOCK);
ASSERT_OFFSET(Image, shadow, IMAGE_SHADOW);
ASSERT_OFFSET(Image, dormant_countdown, IMAGE_DORMANT_COUNTDOWN);
ASSERT_OFFSET(Image, has_sve, IMAGE_HAS_SVE);
ASSERT_OFFSET(Image, has_sme, IMAGE_HAS_SME);
ASSERT_OFFSET(Image, counts_callers, IMAGE_COUNTS_CALLERS);
ASSERT_OFFSET(Image, signal_stack_bytes, IMAGE_SIGNAL_STACK_BYTES);
ASSERT_OFFSET(ThreadBinding, owner, BINDING_OWNER);
ASSERT_OFFSET(ThreadBinding, thread, BINDING_THREAD);
ASSERT_OFFSET(ThreadBinding, next, BINDING_NEXT);
ASSERT_OFFSET(ThreadBlock, buckets, BLOCK_BUCKETS);
ASSERT_OFFSET(Thread, busy, THREAD_BUSY);
ASSERT_OFFSET(Thread, top, THREAD_TOP);
ASSERT_OFFSET(Thread, last_slot, THREAD_LAST_SLOT);
ASSERT_OFFSET(Thread, charged_at, THREAD_CHARGED_AT);
ASSERT_OFFSET(Thread, long_interval, THREAD_LONG_INTERVAL);
ASSERT_OFFSET(Thread, countdown, THREAD_COUNTDOWN);
ASSERT_OFFSET(Thread, call_cache, THREAD_CALL_CACHE);
ASSERT_OFFSET(Thread, call_cache_mask, THREAD_CALL_CACHE_MASK);
ASSERT_OFFSET(Thread, count_blocks, THREAD_COUNT_BLOCKS);
ASSERT_OFFSET(Thread, count_block_limit, THREAD_COUNT_BLOCK_LIMIT);
ASSERT_OFFSET(Thread, counters, THREAD_COUNTERS);
ASSERT_OFFSET(Thread, tree.record, THREAD_RECORD);
ASSERT_OFFSET(Thread, tree.open_calls, THREAD_OPEN_CALLS);
ASSERT_OFFSET(ThreadRecord, position.moved_at, THREAD_RECORD_MOVED_AT);
ASSERT_OFFSET(ThreadRecord, position.node, THREAD_RECORD_NODE);
ASSERT_OFFSET(ThreadRecord, position.held_count, THREAD_RECORD_HELD_COUNT);
ASSERT_OFFSET(ThreadRecord, position.held, THREAD_RECORD_HELD);
ASSERT_OFFSET(LockGate, base_block, LOCK_GATE_BASE_BLOCK);
ASSERT_OFFSET(LockGate, was_contended, LOCK_GATE_FLAGS);
ASSERT_OFFSET(Activation, stack_address, ACTIVATION_STACK_ADDRESS);
ASSERT_OFFSET(Activation, node, ACTIVATION_NODE);
ASSERT_OFFSET(Activation, entered_at, ACTIVATION_ENTERED_AT);
ASSERT_OFFSET(Node, record, NODE_RECORD);
ASSERT_OFFSET(Node, index, NODE_INDEX);
ASSERT_OFFSET(Node, durations, NODE_DURATIONS);
ASSERT_OFFSET(Durations, slow_ticks, DURATIONS_SLOW_TICKS);
ASSERT_OFFSET(Durations, latest, DURATIONS_LATEST);
ASSERT_OFFSET(ListedCall, ticks, LISTED_CALL_TICKS);
ASSERT_OFFSET(Durations, rows, DURATIONS_ROWS);
ASSERT_OFFSET(LatencyRow, octave, LATENCY_ROW_OCTAVE);
ASSERT_OFFSET(LatencyRow, longest, LATENCY_ROW_LONGEST);
ASSERT_OFFSET(LatencyRow, counts, LATENCY_ROW_COUNTS);
ASSERT_OFFSET(NodeRecord, calls, NODE_RECORD_CALLS);
ASSERT_OFFSET(NodeRecord, ticks, NODE_RECORD_TICKS);
ASSERT_OFFSET(CallCacheEntry, site, CALL_CACHE_SITE);
ASSERT_OFFSET(CallCacheEntry, caller, CALL_CACHE_CALLER);
ASSERT_OFFSET(CallCacheEntry, parent, CALL_CACHE_PARENT);
ASSERT_OFFSET(CallCacheEntry, node, CALL_CACHE_NODE);
ASSERT_OFFSET(CallCacheEntry, total, CALL_CACHE_TOTAL);
ASSERT_OFFSET(CallCacheEntry, count, CALL_CACHE_COUNT);
_Static_assert(sizeof(Activation) == ACTIVATION_SIZE, "layout.h");
_Static_assert(sizeof(CallCacheEntry) == CALL_CACHE_ENTRY_SIZE, "layout.h");
