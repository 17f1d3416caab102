import assert from "node:assert/strict";
import { test } from "node:test";
import { valueTicks } from "../assets/chart/axes.js";
import { briefText, changeText, exactText, sum } from "../assets/lib/numbers.js";

test("a decimal keeps every digit", () => {
  assert.equal(exactText("9007199254740993.1234567890123456789"), "9,007,199,254,740,993.1234567890123456789");
  assert.equal(exactText("-100"), "-100");
  assert.equal(exactText("-1000.5"), "-1,000.5");
});

test("a rounded figure says so", () => {
  assert.equal(briefText("1234.567"), "1,234.567");
  assert.equal(briefText("9007199254740993.333333"), "≈9,007,199,254,740,993.33");
  assert.equal(briefText("0.00001234567"), "≈0.00001235");
  assert.equal(briefText("0.00001"), "0.00001");
});

test("sums are exact", () => {
  assert.equal(sum(["0.1", "0.2"]), "0.3");
  assert.equal(sum(["9007199254740993", "0.05", "-0.1"]), "9007199254740992.95");
  assert.equal(sum(["-0.75", "0.25"]), "-0.5");
  assert.equal(sum(["99.5", "0.5"]), "100");
  assert.equal(sum(["60", "40"]), "100");
  assert.equal(sum(["1.5", "-1.5"]), "0");
  assert.equal(sum([]), "0");
});

test("a change from nothing has no size", () => {
  assert.equal(changeText("15", "10"), "+50%");
  assert.equal(changeText("-5", "-10"), "+50%");
  assert.equal(changeText("5", "0"), "");
  assert.equal(changeText("5", null), "");
});

test("the value axis encloses any range with a few distinct labels", () => {
  const ends = [-1e35, -12345, -1, 0, 1e-30, 0.3, 1, 1_000_001, 1_000_004, 2 ** 53, 2 ** 53 + 2, 1e35];
  for (const low of ends) {
    for (const high of ends.filter((end) => end >= low)) {
      const ticks = valueTicks(low, high);
      const slack = Math.max(Math.abs(low), Math.abs(high)) * 1e-12;
      const range = `${low} to ${high}`;
      assert.ok(ticks.length >= 2 && ticks.length <= 8, range);
      assert.ok(ticks[0].value <= low + slack && ticks.at(-1).value >= high - slack, range);
      assert.equal(new Set(ticks.map(({ label }) => label)).size, ticks.length, range);
    }
  }
});
