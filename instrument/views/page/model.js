// Unpacks what data.py wrote, and adds threads up into one tree. Nothing here recurses.
async function unpack(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const data = await new Response(stream).json();
  const frames = data.frames;
  for (const [key, column] of Object.entries(frames)) {
    if (!column.index) continue;
    const values = column.values.map(printable);
    frames[key] = column.index.map((index) => values[index]);
  }
  frames.name = frames.name.map(printable);
  frames.short = frames.short.map((name, frame) => (name ? printable(name) : frames.name[frame]));
  return data;
}

const columns = (size, ...names) =>
  Object.fromEntries(names.map((name) => [name, new Float64Array(size)]));

// Nodes are numbers: 0 is the root, and parents come first. sides[0] has the figures, and in a
// comparison sides[1] has those from before. Calls that are not known are NaN.
class Tree {
  constructor(data, scope) {
    const threads = scope.threads.map((index) => data.threads[index]);
    const room = threads.reduce((sum, thread) => sum + thread.frame.length, 1);
    const frameCount = data.frames.name.length;
    this.frames = data.frames;
    this.size = 1;
    for (const name of ["frame", "parent", "child", "sibling"]) this[name] = new Int32Array(room);
    this.frame[0] = -1;
    this.sides = (data.isDiff ? [0, 1] : [0]).map(() => ({
      nodes: columns(room, "self", "total", "calls"),
      rows: columns(frameCount, "self", "total", "calls", "isPresent"),
      whole: new Map(),
    }));
    for (const side of this.sides) side.rows.calls.fill(NaN);
    const known = threads.length > 1 ? new Map() : null;
    for (const thread of threads) this.addThread(thread, known);
    this.findOutermost();
    for (const side of this.sides) this.addUp(side);
    const isPresent = (frame) => this.sides.some((side) => side.rows.isPresent[frame]);
    this.present = [...data.frames.name.keys()].filter(isPresent);
  }

  addThread(thread, known) {
    const { nodes, rows } = this.sides[thread.isBefore ? 1 : 0];
    const [weight, path, frameCount] = [thread.weight ?? 1, [0], this.frames.name.length];
    thread.frame.forEach((frame, at) => {
      const parent = path[thread.depth[at]];
      let node = known?.get(parent * frameCount + frame);
      if (!node) {
        node = this.size++;
        known?.set(parent * frameCount + frame, node);
        this.frame[node] = frame;
        this.parent[node] = parent;
        this.sibling[node] = this.child[parent];
        this.child[parent] = node;
      }
      path[thread.depth[at] + 1] = node;
      nodes.self[node] += weight * thread.self[at];
      nodes.calls[node] += thread.calls[at] < 0 ? NaN : weight * thread.calls[at];
      rows.isPresent[frame] = 1;
    });
    thread.counted.forEach((frame, at) => {
      rows.calls[frame] = (rows.calls[frame] || 0) + weight * thread.counts[at];
      rows.isPresent[frame] = 1;
    });
  }

  // The nodes that have no call of the same frame above them, so that recursion counts once.
  findOutermost() {
    const open = new Int32Array(this.frames.name.length);
    this.isOutermost = new Uint8Array(this.size);
    for (let node = this.child[0]; node; ) {
      this.isOutermost[node] = open[this.frame[node]]++ === 0;
      let next = this.child[node];
      for (; node && !next; node = this.parent[node]) {
        open[this.frame[node]]--;
        next = this.sibling[node];
      }
      node = next;
    }
  }

  addUp({ nodes, rows, whole }) {
    const units = this.frames.unit;
    for (let node = this.size - 1; node > 0; node--) {
      const [frame, parent] = [this.frame[node], this.parent[node]];
      nodes.total[node] += nodes.self[node];
      if (units[frame] === units[this.frame[parent]]) nodes.total[parent] += nodes.total[node];
      rows.self[frame] += nodes.self[node];
      if (this.isOutermost[node]) rows.total[frame] += nodes.total[node];
    }
    units.forEach((unit, frame) => whole.set(unit, (whole.get(unit) ?? 0) + rows.self[frame]));
  }

  children(node) {
    const found = [];
    for (let child = this.child[node]; child; child = this.sibling[child]) found.push(child);
    return found;
  }

  // What is in one unit at or beneath each node, whatever lies between.
  widths(side, unit) {
    const widths = new Float64Array(this.size);
    for (let node = this.size - 1; node > 0; node--) {
      if (this.frames.unit[this.frame[node]] === unit) widths[node] += this.sides[side].nodes.self[node];
      widths[this.parent[node]] += widths[node];
    }
    return widths;
  }

  // How much of `widths` is at or beneath a frame that `isMatch` has.
  matched(widths, isMatch) {
    const isInside = new Uint8Array(this.size);
    let sum = 0;
    for (let node = 1; node < this.size; node++) {
      isInside[node] = isInside[this.parent[node]] | isMatch[this.frame[node]];
      if (isInside[node] && !isInside[this.parent[node]]) sum += widths[node];
    }
    return sum;
  }

  // A frame's callers and callees, each with the calls and the time of that edge.
  neighbours(frame, side) {
    const [callers, callees, { nodes }] = [new Map(), new Map(), this.sides[side]];
    const add = (edges, other, node) => {
      const edge = edges.get(other) ?? { frame: other, calls: 0, total: 0 };
      edge.calls += nodes.calls[node];
      edge.total += this.isOutermost[node] ? nodes.total[node] : 0;
      edges.set(other, edge);
    };
    for (let node = 1; node < this.size; node++) {
      const caller = this.frame[this.parent[node]];
      if (this.frame[node] === frame && caller >= 0) add(callers, caller, node);
      if (caller === frame) add(callees, this.frame[node], node);
    }
    return [callers, callees].map((edges) => [...edges.values()].sort((a, b) => b.total - a.total));
  }
}
