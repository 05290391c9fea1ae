import type { Workflow } from "millrace";
import type { ExecutionHandle } from "millrace/server";
import { createTestEngine } from "millrace/testing";
import { afterAll, beforeAll, expect, vi } from "vitest";
import type { TestDatabase } from "./databases.js";

/** One engine with a manual clock for a whole suite. `add` loads a workflow into it. */
export function sharedEngine(database: TestDatabase, options = {}) {
  let engine: Awaited<ReturnType<typeof createTestEngine>>;
  let location: Awaited<ReturnType<TestDatabase["create"]>>;
  beforeAll(async () => {
    location = await database.create();
    engine = await createTestEngine({ ...location, ...options });
  });
  afterAll(() => engine.close());
  return {
    get engine() {
      return engine;
    },
    get location() {
      return location;
    },
    async add<W extends Workflow>(workflow: W) {
      await engine.operations.load([workflow]);
      return workflow;
    },
  };
}

/** A promise that the test settles. */
export function gate<Value = void>() {
  let open!: (value: Value) => void;
  const opened = new Promise<Value>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export const eventually = <Value>(check: () => Value | Promise<Value>) =>
  vi.waitFor(check, { timeout: 30_000, interval: 10 });

export const reaches = (run: Pick<ExecutionHandle, "status">, status: string) =>
  eventually(async () => expect(await run.status()).toBe(status));

export async function statusesOf(run: { nodes(): Promise<{ nodeId: string; status: string }[]> }) {
  const nodes = (await run.nodes()).filter((node) => !node.nodeId.startsWith("$"));
  return Object.fromEntries(nodes.map((node) => [node.nodeId, node.status]));
}

/** The items up to and including the first that `last` accepts, or all of them. */
export async function collect<Item>(items: AsyncIterable<Item>, last = (_: Item): unknown => false) {
  const all: Item[] = [];
  for await (const item of items) {
    all.push(item);
    if (last(item)) break;
  }
  return all;
}

export const refusal = (code: string, message: RegExp | string = "") =>
  expect.objectContaining({
    code,
    message: typeof message === "string" ? expect.stringContaining(message) : expect.stringMatching(message),
  });

export const range = (count: number) => Array.from({ length: count }, (_, index) => index);
