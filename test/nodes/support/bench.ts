import type { Duration, JsonObject, Workflow } from "millrace";
import type { Engine, EngineOptions } from "millrace/server";
import { createTestEngine, type TestEngine } from "millrace/testing";
import { afterAll, beforeAll } from "vitest";
import { eachDatabase } from "../../support/databases.js";
import { collect, statusesOf } from "../../support/engines.js";
import { type Graph, workflowOf } from "./graph.js";

let namespaces = 0;

/** Loads the graph into a namespace of its own, as the workflow `main`, and starts it. */
export async function startGraph(engine: Engine, shape: Graph, input?: unknown, metadata?: JsonObject) {
  const workflow = workflowOf(shape, "main", `test-${namespaces++}`);
  await engine.operations.load([workflow]);
  const handle = await engine.start(workflow, input, { metadata, priority: 7 });
  const messages = (nodeId: string) => collect(handle.messages(nodeId));
  return Object.assign(handle, {
    sent: messages,
    payloads: async (nodeId = "out") => (await messages(nodeId)).map(({ payload }) => payload),
    routes: async (nodeId = "node") => (await messages(nodeId)).map(({ port, payload }) => [port, payload]),
    statuses: () => statusesOf(handle),
    /** The error that it ends with, as `name: message`. */
    async failure() {
      const { error } = await handle.awaitEnd();
      return error && `${error.name}: ${error.message}`;
    },
    async eventsOf(type: string) {
      const { edges } = await handle.history({ first: 1000 });
      return edges.map(({ node }) => node).filter((event) => event.type === type);
    },
    /** Answers the open wait at this place in the line. */
    async answer(options: { decision?: string; data?: unknown; by?: string } = {}, place = 0) {
      const wait = (await handle.waits())[place];
      if (!wait) throw new Error("There is no such open wait");
      return engine.operations.signal({
        executionId: handle.id,
        name: wait.name,
        waitId: wait.id,
        ...options,
      });
    },
  });
}

/** One engine for a file's tests, with a clock that they move. */
export class Bench {
  engine!: TestEngine;
  #options: EngineOptions = {};

  async open(options: EngineOptions, now?: Date, workflows: readonly Workflow[] = []) {
    this.#options = options;
    this.engine = await createTestEngine({ ...options, workflows, now });
  }

  /** Stops the engine and starts another on its database. It has only the functions of these workflows. */
  async restart(workflows?: readonly Workflow[]) {
    await this.engine.close();
    await this.open(this.#options, this.engine.now(), workflows);
  }

  /** Starts the graph, and lets it do all that it can without time passing. */
  async start(shape: Graph, input?: unknown, metadata?: JsonObject) {
    const execution = await startGraph(this.engine, shape, input, metadata);
    await this.engine.settle();
    return execution;
  }

  /** Runs the graph to its end. */
  async run(shape: Graph, input?: unknown, metadata?: JsonObject) {
    const execution = await startGraph(this.engine, shape, input, metadata);
    await execution.awaitEnd();
    return execution;
  }

  async results(shape: Graph, input?: unknown, metadata?: JsonObject) {
    return (await this.run(shape, input, metadata)).results();
  }

  async routes(shape: Graph, input?: unknown) {
    const execution = await this.run(shape, input);
    await execution.results();
    return execution.routes();
  }

  async failure(shape: Graph, input?: unknown) {
    return (await this.run(shape, input)).failure();
  }

  advance(duration: Duration) {
    return this.engine.advance(duration);
  }

  settle() {
    return this.engine.settle();
  }
}

/** Runs a suite on both databases. On PostgreSQL every pause also leaves memory, and so is read back. */
export function onEachDatabase(suite: (bench: Bench) => void, options: EngineOptions = {}) {
  eachDatabase((database) => {
    const bench = new Bench();
    const parkAfterMs = database.name === "PostgreSQL" ? 0 : undefined;
    beforeAll(async () => bench.open({ ...options, ...(await database.create()), parkAfterMs }));
    afterAll(() => bench.engine.close());
    suite(bench);
  });
}
