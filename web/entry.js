// What the page needs from third-party packages. scripts/bundle makes it one file, `library`.
export { default as flamegraph } from "d3-flame-graph";
export { select } from "d3-selection";
