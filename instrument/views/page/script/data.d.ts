// The form of the data that report.py and comparison.py write. A frame is a number, which indexes
// the columns of Frames. A scope is a set of threads, or in a comparison a set of jobs.

interface Data {
  title: string;
  warnings: string[];
  notice?: { text: string; tab: string }; // what to know first, and the tab that has more
  frames: Frames;
  legend: Record<string, string>; // the label of each colour, by its CSS variable
  measures: Measure[];
  opening: { measure?: string; inlined?: boolean; sort?: string; tab?: string; frame?: number };
  scopes: { group: string; name: string; index: number }[]; // of its findings, or of its job
  findings: Findings[];
  threads: Thread[];
  inlinedThreads?: Thread[]; // the same with inlined frames, once those are unpacked
  hasSource: boolean;
  excerpts: Record<number, Excerpt>; // by frame
  files: Record<number, string>[]; // the text of source lines, by their numbers
  comparison?: Comparison;
}

interface Frames {
  key: string[]; // names the frame in a link
  name: string[];
  scope: string[]; // these five are the parts of a label: see labels.py
  owner: string[];
  own: string[];
  detail: string[];
  where: string[];
  kind: string[];
  module: string[];
  file: string[];
  line: number[];
  timing: string[];
  unit: string[];
  colour: string[];
  isInlined: boolean[];
}

/** What the page ranks and draws by. "time" leaves out waiting, and "wall" keeps it. */
interface Measure {
  name: string;
  unit: string;
  source: "time" | "wall" | "metric";
  help: string;
}

/** A call tree, depth first. A negative number of calls is not known. */
interface Thread {
  depth: number[];
  frame: number[];
  calls: number[];
  self: number[];
  metrics: { name: string; positions: number[]; values: number[] }[];
  hasCpu: boolean; // its waiting can be told from its work
  countedFrames: number[];
  counts: number[];
  callers: [caller: number, callee: number, calls: number][]; // only in the `callers` mode
}

/** All that Python found out about one scope. */
interface Findings {
  threads: number[];
  facts: string[];
  columns: string[]; // the metrics that get a column in the table of frames
  tabs: { name: string; tables: Table[] }[];
  advice: Advice[];
  cautions: Record<number, string>; // by frame
  latencies: Record<number, { bars: Bar[]; slowest: Table[] }>; // by frame
  listings: Listing[];
}

/** See tables.py. */
interface Table {
  title: string;
  heading: string[];
  rows: TableRow[];
  textColumns: number;
  nameColumn: number | null;
  about: number[];
  note: string;
}

interface TableRow {
  cells: string[];
  frames: number[];
  path?: number[];
  place?: string;
}

interface Advice {
  frame: number;
  finding: string;
  remedy: string;
  place: string;
}

interface Bar {
  start: string;
  end: string;
  calls: number;
}

interface Listing {
  frames: number[];
  facts: string;
  files: Excerpt[];
  inlined: Table;
}

/** Some lines of one file. */
interface Excerpt {
  name: string;
  numbers: number[];
  file: number | null; // in Data.files, if the page has the text
  figures: Record<number, [time: string, share: string, fraction: number]>; // 0 stands for no line
  warning?: string;
}

interface Comparison {
  verdict: {
    lines: string[];
    outcomes: string[];
    gate: string;
    passes: boolean;
    failures: string[];
  };
  jobs: { name: string; before: Side; after: Side }[];
  tables: ChangeTable[];
}

interface Side {
  runs: number;
  drawnRuns: number; // how many of them `threads` holds
  threads: Thread[];
}

/** The changes in one quantity, such as self time. */
interface ChangeTable {
  name: string;
  label: string; // also says which time it is
  measure: Measure;
  heading: string[];
  rows: Change[];
  leftOut: number; // rows, for lack of room
  remark: string; // if nothing stands out
}

interface Change {
  job: number;
  frame: number;
  cells: string[];
  keys: (number | null)[]; // to sort by, for each cell
  note: string;
  status: "kept" | "new" | "vanished";
  isReal: boolean; // the change in `cells` is more than noise
  shade: number; // from -1 to 1, for that change or else for one in the calls
  standsOut?: boolean;
  fails?: boolean;
  runs?: number[][]; // the figure of each run before, and of each run after
}

/** All that the reader has chosen. The page is drawn from this alone, and the URL holds it. */
interface View {
  scope: string;
  measure: string; // in a comparison, the name of a ChangeTable
  isBottomUp: boolean;
  isInlined: boolean;
  job: number; // the job that a comparison draws
  isBefore: boolean; // the side that a comparison draws
  search: string;
  frame: number; // the selection
  path: number[]; // which of the frame's boxes is selected. If it is empty, the widest is
  zoom: number[]; // the path of the box that fills the graph's width
  tab: string;
  sort: string; // a column's title. If it is empty, the order is the terminal's
  isReversed: boolean;
}
