// Adds up one measure over a tree, as profile/totals.py and profile/metrics.py do. It even adds in
// their order, so that every digit is the terminal's. Values in different units are never added.

import { NO_FRAME, ROOT } from "./tree.js";

/** @import { Tree } from "./tree.js" */
/** @typedef {{frame: number, calls: number, total: number}} Edge */

/** Self, total and calls, by node or by frame. Calls that are not known are NaN. */
class Sums {
  /** @param {number} size */
  constructor(size) {
    this.self = new Float64Array(size);
    this.total = new Float64Array(size);
    this.calls = new Float64Array(size);
    this.isPresent = new Uint8Array(size);
  }
}

/**
 * Returns a metric by position, and which positions have it at or beneath them.
 * @param {Thread} thread
 * @param {string} name
 */
function metricOf(thread, name) {
  const values = new Float64Array(thread.frame.length);
  const isKept = new Uint8Array(thread.frame.length);
  const column = thread.metrics.find((each) => each.name === name);
  column?.positions.forEach((position, index) => {
    values[position] = column.values[index];
    isKept[position] = 1;
  });
  // Going backwards, a node's parent is the first that is less deep.
  let keptDepth = 0;
  for (let position = isKept.length - 1; position >= 0; position--) {
    if (thread.depth[position] < keptDepth) isKept[position] = 1;
    if (isKept[position]) keptDepth = thread.depth[position];
  }
  return { values, isKept };
}

export class Figures {
  /**
   * @param {Tree} tree
   * @param {Measure} measure
   */
  constructor(tree, measure) {
    this.tree = tree;
    this.measure = measure;
    this.nodes = new Sums(tree.size);
    this.rows = new Sums(tree.frameCount);
    /** All that is in the measure's unit at or beneath each node, even past frames in others. */
    this.widths = new Float64Array(tree.size);
    for (const { thread, nodes } of tree.threads) this.addThread(thread, nodes);
    this.addUpNodes();
    this.addUpRows();
    this.addCounts();
    this.wholes = this.wholesByUnit();
  }

  /** @param {number} frame */
  unitOf(frame) {
    return this.measure.source === "metric" ? this.measure.unit : this.tree.frames.unit[frame];
  }

  /** Returns the sum over all frames that have the same unit. @param {number} frame */
  wholeFor(frame) {
    return this.wholes.get(this.unitOf(frame)) ?? 0;
  }

  /** How a frame's time was found says nothing about a count. @param {number} frame */
  timingOf(frame) {
    const isCount = this.measure.source === "metric" && this.measure.unit !== "s";
    return isCount ? "measured" : this.tree.frames.timing[frame];
  }

  /**
   * @param {Thread} thread
   * @param {Int32Array} nodes
   */
  addThread(thread, nodes) {
    const { source, name } = this.measure;
    const metric = source === "metric" ? metricOf(thread, name) : null;
    const values = metric?.values ?? thread.self;
    const dropsWaiting = source === "time" && thread.hasCpu;
    const kinds = this.tree.frames.kind;
    for (let position = 0; position < nodes.length; position++) {
      if (metric && !metric.isKept[position]) continue;
      if (dropsWaiting && kinds[thread.frame[position]] === "waiting") continue;
      const node = nodes[position];
      const calls = thread.calls[position];
      this.nodes.self[node] += values[position];
      this.nodes.calls[node] += calls < 0 ? Number.NaN : calls;
      this.nodes.isPresent[node] = 1;
    }
  }

  addUpNodes() {
    const { tree, nodes, widths } = this;
    for (let node = tree.size - 1; node >= ROOT; node--) {
      const unit = node === ROOT ? this.measure.unit : this.unitOf(tree.frame[node]);
      let total = nodes.self[node];
      let width = unit === this.measure.unit ? total : 0;
      for (let child = tree.firstChild[node]; child !== ROOT; child = tree.nextSibling[child]) {
        if (this.unitOf(tree.frame[child]) === unit) total += nodes.total[child];
        width += widths[child];
      }
      nodes.total[node] = total;
      widths[node] = width;
    }
  }

  addUpRows() {
    const { tree, nodes, rows } = this;
    for (let index = 0; index < tree.depthFirst.length; index++) {
      const node = tree.depthFirst[index];
      const frame = tree.frame[node];
      rows.self[frame] += nodes.self[node];
      if (tree.isOutermost[node]) rows.total[frame] += nodes.total[node];
      rows.isPresent[frame] |= nodes.isPresent[node];
    }
  }

  addCounts() {
    const { calls, isPresent } = this.rows;
    calls.fill(Number.NaN);
    for (const { thread } of this.tree.threads) {
      thread.countedFrames.forEach((frame, index) => {
        calls[frame] = (calls[frame] || 0) + thread.counts[index];
        if (this.measure.source !== "metric") isPresent[frame] = 1;
      });
    }
  }

  wholesByUnit() {
    /** @type {Map<string, number[]>} */
    const byUnit = new Map();
    this.rows.self.forEach((value, frame) => {
      if (!value) return;
      const unit = this.unitOf(frame);
      if (!byUnit.has(unit)) byUnit.set(unit, []);
      byUnit.get(unit)?.push(value);
    });
    /** @type {Map<string, number>} */
    const wholes = new Map();
    for (const [unit, values] of byUnit) {
      const ascending = Float64Array.from(values).sort();
      const whole = ascending.reduceRight((sum, value) => sum + value, 0);
      wholes.set(unit, whole);
    }
    return wholes;
  }

  /** Returns the nodes of a frame that have any width, widest first. @param {number} frame */
  nodesOf(frame) {
    const found = [];
    for (let node = 1; node < this.tree.size; node++) {
      if (this.tree.frame[node] === frame && this.widths[node]) found.push(node);
    }
    return found.sort((a, b) => this.widths[b] - this.widths[a]);
  }

  /**
   * Returns how much of the root's width is at or beneath some frames.
   * @param {Uint8Array} isMatch
   */
  matchedWidth(isMatch) {
    const { tree, widths } = this;
    const isInsideMatch = new Uint8Array(tree.size);
    let sum = 0;
    for (let node = 1; node < tree.size; node++) {
      if (isInsideMatch[tree.parent[node]]) {
        isInsideMatch[node] = 1;
      } else if (isMatch[tree.frame[node]]) {
        isInsideMatch[node] = 1;
        sum += widths[node];
      }
    }
    return sum;
  }

  /**
   * Puts the counts of the `callers` mode in place of the tree's, which demoted functions lack.
   * @param {number} frame
   * @param {Map<number, Edge>} callers
   * @param {Map<number, Edge>} callees
   */
  addCountsByCaller(frame, callers, callees) {
    /** @type {Set<Edge>} */
    const counted = new Set();
    /** @type {(edges: Map<number, Edge>, neighbour: number, calls: number) => void} */
    const add = (edges, neighbour, calls) => {
      const edge = edges.get(neighbour) ?? { frame: neighbour, calls: 0, total: 0 };
      edge.calls = counted.has(edge) ? edge.calls + calls : calls;
      counted.add(edge);
      edges.set(neighbour, edge);
    };
    for (const { thread } of this.tree.threads) {
      for (const [caller, callee, calls] of thread.callers) {
        if (callee === frame) add(callers, caller, calls);
        if (caller === frame) add(callees, callee, calls);
      }
    }
  }

  /** Returns a frame's callers and callees, largest first. @param {number} frame */
  neighbours(frame) {
    const { tree, nodes } = this;
    const callers = new Map();
    const callees = new Map();
    /** @type {(edges: Map<number, Edge>, neighbour: number, node: number) => void} */
    const add = (edges, neighbour, node) => {
      const edge = edges.get(neighbour) ?? { frame: neighbour, calls: 0, total: 0 };
      edge.calls += nodes.calls[node];
      if (tree.isOutermost[node]) edge.total += nodes.total[node];
      edges.set(neighbour, edge);
    };
    for (let index = 0; index < tree.depthFirst.length; index++) {
      const node = tree.depthFirst[index];
      if (!nodes.isPresent[node]) continue;
      const caller = tree.frame[tree.parent[node]];
      if (tree.frame[node] === frame && caller !== NO_FRAME) add(callers, caller, node);
      if (caller === frame) add(callees, tree.frame[node], node);
    }
    if (this.measure.source !== "metric") this.addCountsByCaller(frame, callers, callees);
    /** @param {Map<number, Edge>} edges */
    const largestFirst = (edges) =>
      [...edges.values()].sort((a, b) => b.total - a.total || b.calls - a.calls);
    return { callers: largestFirst(callers), callees: largestFirst(callees) };
  }
}

/** @type {WeakMap<Tree, Map<string, Figures>>} */
const knownFigures = new WeakMap();

/**
 * Returns a tree's figures for a measure, which are added up only once.
 * @param {Tree} tree
 * @param {Measure} measure
 */
export function figuresOf(tree, measure) {
  const known = knownFigures.get(tree) ?? new Map();
  knownFigures.set(tree, known);
  const key = `${measure.source} ${measure.name} ${measure.unit}`;
  if (!known.has(key)) known.set(key, new Figures(tree, measure));
  return /** @type {Figures} */ (known.get(key));
}
