import { workflow } from "millrace";
import type { RunningServer } from "millrace/server";
import { z } from "zod";
import { reaches } from "../support/engines.js";

/** Versions of one workflow, for an execution that waits at `wait` on the first. */
export function versionsOf(id: string, namespace = "default") {
  const options = { id, namespace, input: z.object({ sku: z.string() }), signals: { go: null } };
  return {
    first: workflow(options, (start) =>
      start
        .step("price", () => 1)
        .tap("log", () => {})
        .waitForSignal("wait", "go"),
    ),
    /** The same graph with a node added ahead, and a schema that only long SKUs fit. */
    stricter: workflow({ ...options, input: z.object({ sku: z.string().min(3) }) }, (start) =>
      start
        .step("price", () => 1)
        .tap("log", () => {})
        .waitForSignal("wait", "go")
        .step("ship", () => "shipped"),
    ),
    safe: workflow({ ...options, renamed: { price: "quote" }, signals: { go: null, again: null } }, (start) =>
      start
        .step("quote", () => 1)
        .tap("audit", () => {})
        .waitForSignal("wait", "go")
        .waitForSignal("again", "again")
        .step("ship", () => "shipped"),
    ),
    unsafe: workflow(options, (start) =>
      start
        .step("price", () => 1)
        .step("tax", (price) => price + 1)
        .tap("log", () => {})
        .waitForSignal("wait", "go"),
    ),
  };
}

/** Loads the first version, and returns with an execution waiting in it. */
export async function waitingIn({ engine }: Pick<RunningServer, "engine">, id: string, namespace?: string) {
  const versions = versionsOf(id, namespace);
  await engine.operations.load([versions.first]);
  const run = await engine.start(versions.first, { sku: "A1" });
  await reaches(run, "WAITING");
  return {
    ...versions,
    id: run.id,
    run,
    version: (await run.summary()).version,
    deploy: (name: keyof typeof versions) => engine.operations.load([versions[name]]),
  };
}
