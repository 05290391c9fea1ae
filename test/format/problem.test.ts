import { expect, test } from "vitest";
import { formatPath, hideDataKeys } from "../../sdk/format/problem.js";

test.each([
  [["orders", 3, "line2", "content-type"], 'orders[3].line2["content-type"]'],
  [["cards", "4111-1111", "limit"], "cards[*].limit"],
  [["kim@example.com", 'a"].b', "DE89370400440532013000"], "[*][*].*"],
  [["x".repeat(100)], "[*]"],
])("the path %j is shown as %s", (keys, shown) => {
  expect(hideDataKeys(formatPath(keys))).toBe(shown);
});
