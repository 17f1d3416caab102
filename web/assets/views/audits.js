// Audit reports: the list, one report's differences, and starting an audit.

import { get, send } from "../lib/api.js";
import { h, painter, userText } from "../lib/dom.js";
import { exactText, plural } from "../lib/numbers.js";
import { go, href } from "../lib/route.js";
import { localMomentText } from "../lib/time.js";
import { badge, emptyState, pageHeading, pairs, table } from "../ui/controls.js";
import { actionButton, ask, checkbox, field, input } from "../ui/forms.js";

/** @param {wire.Reconciliation} report */
function verdict({ found, repaired }) {
  if (found === 0) return badge("good", "No differences");
  return badge(repaired === found ? "warn" : "bad", `${plural(found, "difference")}, ${exactText(repaired)} repaired`);
}

/** @param {wire.Reconciliation} report */
function reportHref({ id }) {
  return href({ page: "audits", id: String(id) });
}

function askToAudit() {
  /** @type {import("../ui/forms.js").Submit} */
  const submit = async ({ signCode, dryRun }) =>
    go(reportHref(await send("POST", "reconciliations", { signCode, dryRun: Boolean(dryRun) })));
  ask(
    { title: "Run an audit", action: "Run", submit },
    field("signCode", input("signCode"), "Empty audits every series, which reads the whole ledger."),
    checkbox("dryRun", "Report only, and repair nothing"),
  );
}

/** @param {wire.Reconciliation[]} reports */
function reportList(reports) {
  if (!reports.length)
    return emptyState("No audit has run yet", "One runs on the server's schedule, or now if you ask.");
  return table(reports, [
    [
      "Started",
      (report) => h("a", { href: reportHref(report), "data-key": report.id }, localMomentText(report.startedAt)),
    ],
    ["Result", verdict],
    ["Covers", ({ signCode, series }) => (signCode ? userText(signCode) : plural(series, "series", "series"))],
    ["Started by", ({ trigger, dryRun }) => `${trigger}${dryRun ? ", report only" : ""}`],
    ["Events", ({ events }) => exactText(events), "number"],
    ["Buckets", ({ buckets }) => exactText(buckets), "number"],
  ]);
}

/** @param {wire.Reconciliation} report */
function differenceList({ differences, found }) {
  if (!differences?.length)
    return emptyState("Everything agrees", "Redis and SQL hold what the ledger's events add up to.");
  return [
    table(differences, [
      ["Series", ({ signCode }) => h("a", { href: href({ series: signCode }) }, userText(signCode))],
      ["Store", ({ store }) => store],
      ["Bucket", ({ granularity, bucket, group }) => [granularity, " ", bucket, " ", pairs(group)]],
      ["Difference", ({ kind, detail }) => [h("b", {}, kind), " ", userText(detail)], "wrap"],
      ["State", ({ repaired }) => (repaired ? badge("good", "repaired") : badge("bad", "not repaired"))],
    ]),
    found > differences.length && h("p", { class: "muted" }, `These are the first ${exactText(differences.length)}.`),
  ];
}

/** @param {URLSearchParams} params @param {AbortSignal} signal @returns {Promise<View>} */
export async function auditsView(params, signal) {
  const id = params.get("id");
  const element = h("div");
  const paint = painter(element);

  async function showList() {
    const { reconciliations } = await get("reconciliations", {}, signal);
    paint(
      pageHeading(
        "Audits",
        ["An audit adds up the ledger again, and compares every bucket in Redis and SQL with it."],
        actionButton("Run an audit…", askToAudit),
      ),
      h("section", { class: "card" }, reportList(reconciliations ?? [])),
    );
  }

  async function showReport() {
    /** @type {wire.Reconciliation} */
    const report = await get(`reconciliations/${Number(id)}`, {}, signal);
    const facts = [
      localMomentText(report.startedAt),
      plural(report.series, "series", "series"),
      plural(report.events, "event"),
      plural(report.buckets, "bucket"),
    ];
    paint(
      pageHeading(`Audit ${report.id}`, facts, verdict(report)),
      h("section", { class: "card" }, differenceList(report)),
    );
  }

  const refresh = id ? showReport : showList;
  await refresh();
  return { title: id ? `Audit ${id}` : "Audits", element, refresh };
}
