/* Stands in for FastRPC: calls go down a pipe, to a loader that runs under qemu-hexagon.
 *
 * A message is words and blobs; a blob is its size and its bytes. Each answer ends with a blob of
 * all that the DSP has printed since the last. */
#pragma once

enum { LOAD, FIND, RUN, RELEASE };
