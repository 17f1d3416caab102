import assert from "node:assert/strict";
import { test } from "node:test";
import { stack } from "../assets/chart/marks.js";
import { buildModel } from "../assets/chart/model.js";

const day = (n) => `2024-03-0${n}T00:00:00Z`;
const bucket = (n, value, extra) => ({ start: day(n), end: day(n + 1), count: value ? 1 : 0, value, ...extra });
const whole = { buckets: [null, "5", null, "7", null].map((value, index) => bucket(index + 1, value)), total: {} };

function model(logicType, groups) {
  const view = { statistic: "value", granularity: "day", group: "region" };
  return buildModel({ logicType, firstEventAt: day(2) }, view, { whole, groups }, Date.parse("2024-03-04T12:00:00Z"));
}

test("an empty bucket is 0 only where that is true", () => {
  assert.deepEqual(model("sum").whole.exact, [null, "5", "0", "7", null]);
  for (const logic of ["avg", "min", "last", "p95", "increase", "product", "plugin:x"]) {
    assert.deepEqual(model(logic).whole.exact, [null, "5", null, "7", null], logic);
  }
});

test("a missing field, an empty one, the word null and the rest are four groups", () => {
  const buckets = [
    bucket(2, "9", { other: true }),
    ...[null, "", "null"].map((region, index) => bucket(2, String(index + 1), { group: { region } })),
  ];
  const filters = model("sum", { buckets }).groups.map(({ filter }) => filter);
  assert.deepEqual(filters, ["region:null", "region:", "region", undefined]);
});

test("negative figures stack downwards", () => {
  const layers = ["2", "-3", "4"].map((figure) => ({ exact: [figure] }));
  assert.deepEqual(stack(layers).flat(2), [0, 2, 0, -3, 2, 6]);
});
