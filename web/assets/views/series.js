// One series: its heading, its state, and the tab that the URL names.

import { get, send, seriesPath } from "../lib/api.js";
import { h, painter, userText } from "../lib/dom.js";
import { versionOf } from "../lib/live.js";
import { exactText, plural } from "../lib/numbers.js";
import { go, hrefWith } from "../lib/route.js";
import { agoText } from "../lib/time.js";
import { badge, choiceLinks, notice, pageHeading, staleNotice } from "../ui/controls.js";
import { actionButton, ask } from "../ui/forms.js";
import { alertsTab } from "./alerts.js";
import { chartTab } from "./chart.js";
import { eventsTab } from "./events.js";
import { rejectsTab } from "./rejects.js";
import { settingsTab } from "./settings.js";
import { statementsTab } from "./statements.js";

/** @type {{name: string | null, label: string, build: (context: TabContext) => Promise<Tab> | Tab}[]} */
const TABS = [
  { name: null, label: "Chart", build: chartTab },
  { name: "events", label: "Events", build: eventsTab },
  { name: "rejects", label: "Rejects", build: rejectsTab },
  { name: "statements", label: "Statements", build: statementsTab },
  { name: "alerts", label: "Alerts", build: alertsTab },
  { name: "settings", label: "Settings", build: settingsTab },
];

/** @param {wire.Series} series */
function heading({ title, signCode, timezone, counted, duplicates, voided, lastEventAt }) {
  const facts = [
    title && h("code", {}, userText(signCode)),
    timezone,
    plural(counted, "event"),
    duplicates > 0 && `${plural(duplicates, "repeat")} dropped`,
    voided > 0 && `${exactText(voided)} voided`,
    lastEventAt && `last event ${agoText(lastEventAt)}`,
  ];
  return pageHeading(title || signCode, facts);
}

/** @param {wire.Series} series */
function askToResume(series) {
  const submit = async () => {
    await send("POST", seriesPath(series, "/resume"));
    go();
  };
  ask(
    { title: "Resume this series?", action: "Resume", danger: true, submit },
    h(
      "p",
      {},
      "Counting goes on from what the database holds now. Events that it lost stay out of the totals until they are sent again.",
    ),
  );
}

/** @param {wire.Series} series */
function notices(series) {
  const { stale, halted, rebuild } = series;
  return [
    stale && staleNotice(),
    halted &&
      notice(
        "bad",
        h("span", {}, `Counting is halted: ${halted}`),
        actionButton("Resume…", () => askToResume(series)),
      ),
    rebuild?.state === "failed" && notice("bad", `The rebuild failed, and the series is as it was: ${rebuild.error}`),
    rebuild?.state === "running" &&
      notice(
        "warn",
        h("span", {}, "Rebuilding from the ledger. The old totals show until it is done."),
        h("progress", { value: rebuild.done, max: rebuild.total || 1, "aria-label": "Rebuild" }),
      ),
  ];
}

/** @param {URLSearchParams} params @param {AbortSignal} signal @returns {Promise<View>} */
export async function seriesView(params, signal) {
  /** @type {() => Promise<wire.Series>} */
  const load = () => get(seriesPath({ signCode: params.get("series") ?? "" }), {}, signal);
  const series = await load();
  let version = versionOf(series);
  const chosen = TABS.find(({ name }) => name === params.get("tab")) ?? TABS[0];
  const tab = await chosen.build({ series, params, signal });

  const [top, tabs] = [h("div"), h("div")];
  const [paintTop, paintTabs] = [painter(top), painter(tabs)];
  /** @param {wire.Series} series */
  function paint(series) {
    paintTop(heading(series), notices(series));
    const choices = TABS.map(({ name, label }) => ({
      label: [label, name === "rejects" && series.rejected > 0 && [" ", badge("warn", exactText(series.rejected))]],
      key: `tab-${label}`,
      href: hrefWith({ tab: name, id: null, period: null }),
      current: name === chosen.name,
    }));
    paintTabs(choiceLinks("tabs", "Views of this series", choices));
  }
  paint(series);

  async function refresh() {
    const current = await load();
    paint(current);
    const next = versionOf(current);
    if (next !== version) await tab.refresh?.(current);
    version = next;
  }
  return { title: series.title || series.signCode, element: h("div", {}, top, tabs, tab.element), refresh };
}
