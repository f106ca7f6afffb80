// Unpacks the data that data.py wrote, and adds the threads of a scope up into one call tree.
//
// A scope is the set of threads that the reader chose. Frames and nodes are numbers, which index
// arrays: frames.name[frame], tree.parent[node]. Trees can be very deep, so nothing here recurses.

const ROOT = 0; // the first node. As a child or a sibling, it means that there is none
const NO_FRAME = -1; // the root's

// Decodes the page's data, which is JSON, deflated, in base64.
async function unpack(base64) {
  const characters = atob(base64);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const data = await new Response(stream).json();

  const frames = data.frames;
  for (const [key, column] of Object.entries(frames)) {
    if (!column.index) continue;
    const values = column.values.map(printable);
    frames[key] = column.index.map((index) => values[index]);
  }
  frames.name = frames.name.map(printable);
  frames.short = frames.short.map((name, frame) => printable(name) || frames.name[frame]);
  return data;
}

// Returns the frames' columns as they are for a metric, or for time if `metric` is null.
function framesFor(frames, metric) {
  if (!metric) return frames;
  const result = { ...frames, unit: frames.unit.map(() => metric.unit) };
  // How a frame's time was found says nothing about a count.
  if (metric.unit !== "s") result.timing = frames.timing.map(() => "measured");
  return result;
}

// The shape of the call tree. A node's number is always higher than its parent's.
class Tree {
  constructor(data, scope) {
    const threads = scope.threads.map((index) => data.threads[index]);
    const mostNodes = threads.reduce((sum, thread) => sum + thread.frame.length, 1);
    this.frames = data.frames;
    this.frameCount = data.frames.name.length;
    this.size = 1;
    this.frame = new Int32Array(mostNodes);
    this.parent = new Int32Array(mostNodes);
    this.firstChild = new Int32Array(mostNodes);
    this.nextSibling = new Int32Array(mostNodes);
    this.frame[ROOT] = NO_FRAME;

    // For each thread, the node of this tree for each position in the thread's columns.
    this.nodesOfThread = new Map();
    const knownNodes = threads.length > 1 ? new Map() : null; // one thread has no path twice
    for (const thread of threads) this.nodesOfThread.set(thread, this.addPaths(thread, knownNodes));
    this.isOutermost = this.findOutermost();

    // The profile, or in a comparison the profile after and then the one before.
    this.sides = [new Side(this, threads.filter((thread) => !thread.isBefore))];
    if (data.isComparison) this.sides.push(new Side(this, threads.filter((each) => each.isBefore)));
  }

  addPaths(thread, knownNodes) {
    const nodes = new Int32Array(thread.frame.length);
    const path = [ROOT]; // by depth, the parent for a node at that depth
    thread.frame.forEach((frame, position) => {
      const depth = thread.depth[position];
      const key = path[depth] * this.frameCount + frame;
      let node = knownNodes?.get(key);
      if (!node) {
        node = this.addNode(path[depth], frame);
        knownNodes?.set(key, node);
      }
      path[depth + 1] = node;
      nodes[position] = node;
    });
    return nodes;
  }

  addNode(parent, frame) {
    const node = this.size++;
    this.frame[node] = frame;
    this.parent[node] = parent;
    this.nextSibling[node] = this.firstChild[parent];
    this.firstChild[parent] = node;
    return node;
  }

  // Marks the nodes that have no call of the same frame above them. Only those count towards a
  // frame's total, so that recursion is counted once.
  findOutermost() {
    const isOutermost = new Uint8Array(this.size);
    const timesOnPath = new Int32Array(this.frameCount);
    let node = this.firstChild[ROOT];
    while (node !== ROOT) {
      isOutermost[node] = timesOnPath[this.frame[node]] === 0;
      timesOnPath[this.frame[node]]++;
      // Go down if possible. If not, leave nodes until one has a sibling.
      let next = this.firstChild[node];
      while (next === ROOT && node !== ROOT) {
        timesOnPath[this.frame[node]]--;
        next = this.nextSibling[node];
        node = this.parent[node];
      }
      node = next;
    }
    return isOutermost;
  }

  children(node) {
    const found = [];
    for (let child = this.firstChild[node]; child !== ROOT; child = this.nextSibling[child]) {
      found.push(child);
    }
    return found;
  }

  // Returns how much of the root's width is at or beneath a frame that `isMatch` marks.
  matchedWidth(widths, isMatch) {
    const isInsideMatch = new Uint8Array(this.size);
    let sum = 0;
    for (let node = 1; node < this.size; node++) {
      if (isInsideMatch[this.parent[node]]) {
        isInsideMatch[node] = 1;
      } else if (isMatch[this.frame[node]]) {
        isInsideMatch[node] = 1;
        sum += widths[node];
      }
    }
    return sum;
  }
}

// One profile's part of a tree: its calls, and its Figures. Calls that are not known are NaN.
class Side {
  constructor(tree, threads) {
    this.tree = tree;
    this.threads = threads;
    this.callsOfNode = new Float64Array(tree.size);
    this.callsOfFrame = new Float64Array(tree.frameCount).fill(NaN);
    this.hasFrame = new Uint8Array(tree.frameCount);
    this.figuresByMetric = new Map();
    for (const thread of threads) this.addCalls(thread);
  }

  addCalls(thread) {
    const weight = thread.weight ?? 1; // less in a comparison, to give the mean of several runs
    this.tree.nodesOfThread.get(thread).forEach((node, position) => {
      const calls = thread.calls[position];
      this.callsOfNode[node] += calls < 0 ? NaN : weight * calls;
      this.hasFrame[thread.frame[position]] = 1;
    });
    thread.countedFrames.forEach((frame, index) => {
      this.callsOfFrame[frame] = (this.callsOfFrame[frame] || 0) + weight * thread.counts[index];
      this.hasFrame[frame] = 1;
    });
  }

  // Returns the Figures for a metric, or for time if `metric` is null.
  figures(metric) {
    if (!this.figuresByMetric.has(metric)) {
      this.figuresByMetric.set(metric, new Figures(this, metric));
    }
    return this.figuresByMetric.get(metric);
  }
}

// The self and total values of time or of one metric, on one side. `nodes` has them by node, and
// `rows` by frame. Values in different units are never added.
class Figures {
  constructor(side, metric) {
    const tree = side.tree;
    const zeros = (size) => new Float64Array(size);
    this.tree = tree;
    this.units = framesFor(tree.frames, metric).unit;
    this.nodes = { self: zeros(tree.size), total: zeros(tree.size), calls: side.callsOfNode };
    this.rows = {
      self: zeros(tree.frameCount),
      total: zeros(tree.frameCount),
      calls: side.callsOfFrame,
    };
    this.wholes = new Map(); // by unit
    if (metric) {
      this.hasFrame = this.addMetric(side.threads, metric);
    } else {
      this.addTimes(side.threads);
      this.hasFrame = side.hasFrame;
    }
    this.addUp();
  }

  addTimes(threads) {
    for (const thread of threads) {
      const weight = thread.weight ?? 1;
      this.tree.nodesOfThread.get(thread).forEach((node, position) => {
        this.nodes.self[node] += weight * thread.self[position];
      });
    }
  }

  // Returns which frames have the metric, at one of their nodes or beneath it.
  addMetric(threads, metric) {
    const tree = this.tree;
    const hasValue = new Uint8Array(tree.size);
    for (const thread of threads) {
      const column = thread.metrics.find((each) => each.name === metric.name);
      const nodes = tree.nodesOfThread.get(thread);
      column?.positions.forEach((position, index) => {
        this.nodes.self[nodes[position]] += column.weight * column.values[index];
        hasValue[nodes[position]] = 1;
      });
    }
    const hasFrame = new Uint8Array(tree.frameCount);
    for (let node = tree.size - 1; node > ROOT; node--) {
      if (!hasValue[node]) continue;
      hasValue[tree.parent[node]] = 1;
      hasFrame[tree.frame[node]] = 1;
    }
    return hasFrame;
  }

  addUp() {
    const { tree, nodes, rows, units, wholes } = this;
    for (let node = tree.size - 1; node > ROOT; node--) {
      const frame = tree.frame[node];
      const parent = tree.parent[node];
      nodes.total[node] += nodes.self[node];
      if (units[frame] === units[tree.frame[parent]]) nodes.total[parent] += nodes.total[node];
      rows.self[frame] += nodes.self[node];
      if (tree.isOutermost[node]) rows.total[frame] += nodes.total[node];
    }
    units.forEach((unit, frame) => wholes.set(unit, (wholes.get(unit) ?? 0) + rows.self[frame]));
  }

  // Returns the sum over all frames that have the same unit as `frame`.
  wholeFor(frame) {
    return this.wholes.get(this.units[frame]);
  }

  // Returns each node's width in the flame graph: all that is in `unit` at or beneath it, even
  // where frames with other units lie between.
  widths(unit) {
    const tree = this.tree;
    const widths = new Float64Array(tree.size);
    for (let node = tree.size - 1; node > ROOT; node--) {
      if (this.units[tree.frame[node]] === unit) widths[node] += this.nodes.self[node];
      widths[tree.parent[node]] += widths[node];
    }
    return widths;
  }

  // Returns a frame's callers and callees, each as {frame, calls, total}, largest first.
  neighbours(frame) {
    const { tree, nodes } = this;
    const callers = new Map();
    const callees = new Map();
    const add = (edges, neighbour, node) => {
      const edge = edges.get(neighbour) ?? { frame: neighbour, calls: 0, total: 0 };
      edge.calls += nodes.calls[node];
      if (tree.isOutermost[node]) edge.total += nodes.total[node];
      edges.set(neighbour, edge);
    };
    for (let node = 1; node < tree.size; node++) {
      const caller = tree.frame[tree.parent[node]];
      if (tree.frame[node] === frame && caller !== NO_FRAME) add(callers, caller, node);
      if (caller === frame) add(callees, tree.frame[node], node);
    }
    const largestFirst = (edges) => [...edges.values()].sort((a, b) => b.total - a.total);
    return { callers: largestFirst(callers), callees: largestFirst(callees) };
  }
}
