import type { Workflow } from "millrace";
import type { ExecutionEvent } from "millrace/client";
import type { ExecutionHandle } from "millrace/server";
import { createTestEngine } from "millrace/testing";
import { afterAll, beforeAll, expect, onTestFinished, vi } from "vitest";
import type { TestDatabase } from "./databases.js";

/** One engine with a manual clock for a whole suite. `add` loads a workflow into it. */
export function sharedEngine(database: Pick<TestDatabase, "create">, options = {}) {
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

/** A test engine that closes when the test ends. */
export async function engineWith(options: Parameters<typeof createTestEngine>[0]) {
  const engine = await createTestEngine(options);
  onTestFinished(() => engine.close());
  return engine;
}

/** A logger that keeps its lines. */
export function recordingLogger() {
  const lines: Record<string, unknown>[] = [];
  const at = (level: string) => (fields: object, message: string) =>
    void lines.push({ level, message, ...fields });
  return { lines, debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

export async function eventsOf(run: Pick<ExecutionHandle, "history">, type: ExecutionEvent["type"]) {
  return (await run.history({ types: [type], first: 1000 })).edges.map(({ node }) => node);
}

/** Starts a workflow that has a step in `hang`, and stops the engine under it. Returns the aborted execution's id. */
export async function abortedOn(
  options: Parameters<typeof createTestEngine>[0],
  built: Workflow,
  input?: unknown,
) {
  const engine = await createTestEngine(options);
  const { id } = await engine.start(built, input);
  await engine.settle();
  await engine.close();
  return id;
}
