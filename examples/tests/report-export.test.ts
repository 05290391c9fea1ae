import { createTestEngine } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { reportExport } from "../workflows/report-export.js";

test("it polls once a second until the report is ready", async () => {
  const engine = await createTestEngine({ workflows: [reportExport] });
  onTestFinished(() => engine.close());

  const run = await engine.start(reportExport, { report: "sales" });
  await engine.advance("2s");
  expect(await run.status()).toBe("WAITING");

  await engine.advance("1s");
  expect(await run.result()).toEqual({ report: "sales", url: "https://reports.example.com/sales.csv" });
});

test("it gives up on a report that is never ready", async () => {
  const engine = await createTestEngine({ workflows: [reportExport], steps: { poll: (job) => job } });
  onTestFinished(() => engine.close());

  const run = await engine.start(reportExport, {});
  await engine.advance("1h");
  await expect(run.result()).rejects.toThrow("limit of 600 iterations");
});
