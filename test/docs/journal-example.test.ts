import { expect, onTestFinished, test } from "vitest";
import { workflow } from "../../sdk/index.js";
import { engineOn } from "../../server/engine/create-engine.js";
import { parseHead } from "../../server/engine/journal/head.js";
import { startParts } from "../../server/engine/start-stop.js";
import { journal } from "../../server/store/schema.js";
import { ManualClock } from "../../server/testing/manual-clock.js";
import { Settler } from "../../server/testing/settler.js";
import { embedded } from "../support/databases.js";
import { read } from "./pages.js";

test("the architecture page shows the rows that its example writes", async () => {
  const pay = workflow({ id: "pay" }, (start) =>
    start.step("charge", () => ({ paid: 5 })).sleep("rest", "1s"),
  );
  const clock = new ManualClock(0);
  const parts = await startParts({ ...(await embedded.create()), clock, workflows: [pay] });
  const engine = await engineOn(parts);
  onTestFinished(() => engine.close());
  const execution = await engine.start(pay, { order: 7 });
  await new Settler(parts, clock, 10_000).settle();
  clock.stepTowards(1000);
  await execution.result();

  const rows = await parts.db.select().from(journal).orderBy(journal.position);
  const written = rows.map(({ node, position, head, entries }) => {
    const lines = entries.split("\n").map((line, index, all) => {
      const fields = line.split("\t");
      return `${position - all.length + index} \`${fields[0]} ${fields[fields[0] === "M" ? 3 : 1]}\``;
    });
    const { cursor, end } = parseHead(head);
    return `| ${node} | ${lines.join(", ")} | ${position}: cursor ${cursor}${end ? `, \`${end.status}\`` : ""} |`;
  });
  expect(read("docs/contributing/architecture.md").match(/^\| \d \|[^|]+\|[^|]+\|/gm)).toEqual(written);
});
