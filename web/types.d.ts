/** The JSON bodies of the API, as sdk/wire defines them. Decimals and times are strings. */
declare namespace wire {
  interface Stats {
    value: string | null;
    count: number;
    sum: string;
    min: string | null;
    max: string | null;
    avg: string | null;
    first: string | null;
    last: string | null;
  }
  type Group = Record<string, string | null>;
  interface Bucket extends Stats {
    start: string;
    end: string;
    group?: Group;
    other?: boolean;
  }
  interface Rollups {
    buckets: Bucket[];
    total: Stats;
    next?: string;
    stale?: boolean;
  }
  interface Series {
    signCode: string;
    title?: string;
    unit?: string;
    timezone: string;
    logicType: string;
    transferFunction?: string;
    groupBy?: string[];
    uniqueField?: string;
    timeShift?: string;
    anchor?: string;
    slice?: string;
    dedupWindow?: string;
    rateLimit?: number;
    counted: number;
    duplicates: number;
    rejected: number;
    voided: number;
    revised: number;
    firstEventAt?: string;
    lastEventAt?: string;
    rebuild?: { state: "running" | "failed"; done: number; total: number; error?: string };
    halted?: string;
    stale?: boolean;
  }
  interface SeriesList {
    series: Series[];
    total: number;
    next?: string;
  }
  interface Event {
    messageId: string;
    value?: string;
    timestamp: string;
    revision?: number;
    fields?: Record<string, unknown>;
    arrivedAt: string;
    counted?: string;
    state: "counted" | "voided" | "revised";
    voidReason?: string;
  }
  interface PreviewRow {
    event: Event;
    result?: string;
    error?: string;
  }
  interface Reject {
    id: number;
    messageId?: string;
    error: string;
    arrivedAt: string;
    event?: unknown;
  }
  interface Statement {
    id: string;
    period?: string;
    from?: string;
    to?: string;
    filter?: string[];
    unit?: string;
    issuedAt: string;
    total: Stats;
    lines: (Stats & { group?: Group })[] | null;
    adjustments: { group?: Group; value: string; count: number }[] | null;
  }
  interface Alert {
    id: string;
    granularity?: string;
    above?: string;
    below?: string;
    perGroup?: boolean;
    group?: Group;
    silentFor?: string;
    lastFiredAt?: string;
  }
  interface Webhook {
    id: string;
    url: string;
    types?: string[];
    secret?: string;
  }
  interface Difference {
    signCode: string;
    store: string;
    kind: string;
    granularity?: string;
    bucket?: string;
    group?: Group;
    detail: string;
    repaired: boolean;
  }
  interface Reconciliation {
    id: number;
    trigger: string;
    signCode?: string;
    dryRun: boolean;
    startedAt: string;
    finishedAt: string;
    series: number;
    events: number;
    buckets: number;
    found: number;
    repaired: number;
    differences: Difference[] | null;
  }
  interface Store {
    kind: string;
    up: boolean;
    error?: string;
  }
  interface Node {
    id: string;
    host: string;
    version: string;
    roles: string[];
    state: "alive" | "draining" | "stopped" | "vanished";
    working: boolean;
    seenAt: string;
    backlog: number;
    journalEvents: number;
    journalBytes: number;
  }
  interface Status {
    version: string;
    backlog: number;
    unsaved: number;
    unpublished: number;
    drained: boolean;
    series: number;
    stores: { redis: Store; sql: Store };
    nodes: Node[] | null;
    hot: { signCode: string; backlog: number }[] | null;
    problems: string[] | null;
  }
}

/** What an element may hold. Strings become text, never markup; false and nothing are skipped. */
type Child = Node | string | false | null | undefined | Child[];

/** Query parameters. A list repeats its name; null or nothing removes it. */
type Query = Record<string, string | string[] | null | undefined>;

type Granularity = "hour" | "day" | "week" | "month";
type Statistic = keyof wire.Stats;

/** A half-open range. Both ends are dates, or both are RFC 3339 times in the series' zone. */
interface Span {
  from: string;
  to: string;
}

/** One screen. It is built whole before it is shown; refresh then keeps it current. */
interface View {
  title: string;
  element: HTMLElement;
  refresh(): Promise<void>;
}

/** What a tab of a series is built from. */
interface TabContext {
  series: wire.Series;
  params: URLSearchParams;
  signal: AbortSignal;
}

/** One tab of a series. refresh is called when the series may have changed. */
interface Tab {
  element: HTMLElement;
  refresh?(series: wire.Series): Promise<void>;
}

/** One bucket's place on the time axis. */
interface Slot {
  bucket: wire.Bucket;
  phase: "closed" | "open" | "future";
}

/** One line, or one colour of the bars. A null figure is a gap. */
interface Layer {
  label: string;
  /** The label is the page's word, such as "Other", and not a user's value. */
  placeholder: boolean;
  /** The CSS class that colours it. */
  tone: string;
  /** The filter that picks this group alone. */
  filter?: string;
  exact: (string | null)[];
  total: string | null;
}

/** All that is needed to draw a range, in any form. */
interface ChartModel {
  granularity: Granularity;
  slots: Slot[];
  whole: Layer;
  /** Empty unless the chart is grouped. */
  groups: Layer[];
  /** The groups' figures add up to the whole, so they may be stacked. */
  additive: boolean;
  /** The figures are amounts, so their axis starts at zero. */
  amount: boolean;
  unit: string;
  previous?: { slots: Slot[]; layer: Layer };
}

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** A drawn chart, with the geometry that pointing at it needs. */
interface Drawing {
  shapes: Child;
  indexAt(x: number, y: number): number | null;
  boxOf(index: number): Box;
  /** How many slots the left and right arrow keys move by. */
  stride: number;
  zoomable: boolean;
}

interface JSON {
  rawJSON(text: string): unknown;
}
