import assert from "node:assert/strict";
import { test } from "node:test";
import { aligned, chosenSpan, granularityFor, periodBefore, shifted, spanText, widened } from "../assets/lib/span.js";
import { bucketText, inZone } from "../assets/lib/time.js";

const now = Date.parse("2024-06-10T18:20:00Z");
const span = (from, to) => ({ from, to });
const choose = (query, series) =>
  chosenSpan(new URLSearchParams(query), { timezone: "Asia/Kathmandu", ...series }, now);

test("presets follow the series' zone", () => {
  assert.deepEqual(choose("range=today").span, span("2024-06-11", "2024-06-12"));
  assert.deepEqual(choose("range=24h").span, span("2024-06-10T01:00:00+05:45", "2024-06-11T01:00:00+05:45"));
  assert.deepEqual(choose("range=12m").span, span("2023-07-01", "2024-07-01"));
  assert.equal(inZone(now, "America/St_Johns"), "2024-06-10T15:50:00-02:30");
  assert.equal(inZone(now, "UTC"), "2024-06-10T18:20:00+00:00");
});

test("a series opens on a range that has events", () => {
  const opening = (firstEventAt, lastEventAt) => choose("", { firstEventAt, lastEventAt }).preset;
  assert.equal(opening("2024-06-10T18:00:00Z", "2024-06-10T18:00:00Z"), "24h");
  assert.equal(opening("2020-01-01T00:00:00Z", "2024-06-01T00:00:00Z"), "30d");
  assert.equal(opening("2020-01-01T00:00:00Z", "2020-02-01T00:00:00Z"), "all");
});

test("a range that makes no sense gives way to a preset", () => {
  for (const query of ["from=x&to=y", "from=2024-02-01&to=2024-01-01", "from=2024-01-01", "range=constructor"]) {
    assert.equal(choose(query).preset, "24h", query);
  }
});

test("months move by months, and days by days", () => {
  assert.deepEqual(shifted(span("2024-03-01", "2024-04-01"), "UTC", -1), span("2024-02-01", "2024-03-01"));
  assert.deepEqual(shifted(span("2023-11-05", "2023-11-06"), "America/Denver", 1), span("2023-11-06", "2023-11-07"));
  assert.deepEqual(widened(span("2024-03-05", "2024-03-06"), "UTC", now), span("2024-03-04", "2024-03-07"));
  assert.deepEqual(widened(span("2024-06-09", "2024-06-11"), "UTC", now), span("2024-06-07", "2024-06-11"));
});

test("weeks are compared with as many weeks, also where they make whole months", () => {
  const quarter = span("2024-04-01", "2024-07-01");
  assert.deepEqual(periodBefore(span("2021-02-01", "2021-03-01"), "UTC", "week"), span("2021-01-04", "2021-02-01"));
  assert.deepEqual(periodBefore(span("2021-02-01", "2021-03-01"), "UTC", "day"), span("2021-01-01", "2021-02-01"));
  assert.deepEqual(periodBefore(quarter, "UTC", "month"), span("2024-01-01", "2024-04-01"));
});

test("a range grows to whole buckets", () => {
  const days = span("2024-12-29", "2025-01-01");
  assert.deepEqual(aligned(days, "week"), span("2024-12-23", "2025-01-06"));
  assert.deepEqual(aligned(days, "month"), span("2024-12-01", "2025-01-01"));
  assert.deepEqual(
    aligned(span("2024-03-04T10:00:00Z", "2024-03-05T01:00:00Z"), "day"),
    span("2024-03-04", "2024-03-06"),
  );
});

test("too many buckets give way to coarser ones", () => {
  assert.equal(granularityFor(span("2024-01-01", "2025-01-01"), "hour"), "hour");
  assert.equal(granularityFor(span("2000-01-01", "2025-01-01"), "hour"), "month");
});

test("labels name the last day that is included", () => {
  assert.equal(spanText(span("2024-03-01", "2024-04-01")), "March 2024");
  assert.equal(spanText(span("2024-12-30", "2025-01-06")), "30 Dec 2024 – 5 Jan 2025");
  const longDay = { start: "2023-11-05T00:00:00-06:00", end: "2023-11-06T00:00:00-07:00" };
  assert.equal(bucketText(longDay, "day"), "Sun 5 Nov 2023 (25 hours)");
});
