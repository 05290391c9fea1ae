import assert from "node:assert/strict";
import { createClient } from "millrace/client";
import { type Payload, payload, STEPS } from "../contender.js";
import { range, repeat, timed } from "../measuring.js";
import { chainOf, fanOut } from "../workflows.js";
import { checkResult } from "../workloads/compared.js";
import { CHAIN_MUTATION, poster, socketTo } from "../workloads/network.js";
import { millrace, orderFiles, projectWith } from "../workloads/tooling.js";
import { allOf, type Case, type Surroundings } from "./case.js";

const each = payload();

type Chain = (input: Payload) => Promise<Payload>;

/** Each way in, as a function that runs the chain. */
const WAYS: Record<string, (origin: string) => Chain> = {
  HTTP(origin) {
    const post = poster(origin);
    return async (input) => (await post(CHAIN_MUTATION, { input })).start.awaitEnd.result;
  },
  WebSocket(origin) {
    const socket = socketTo(origin);
    return async (input) =>
      (await socket.iterate({ query: CHAIN_MUTATION, variables: { input } }).next()).value.data.start.awaitEnd
        .result;
  },
  client(origin) {
    const client = createClient({ url: `${origin}/graphql` });
    return async (input) => (await (await client.start("chain", input)).result()) as Payload;
  },
};

function chainCases([name, open]: [string, (origin: string) => Chain]): [string, Case][] {
  const measure = async ({ origin }: Surroundings, input: Payload, calls: number, inFlight: number) => {
    const run = open(await origin());
    return timed(() => repeat(calls, inFlight, async () => checkResult(await run(input), STEPS, input)));
  };
  const many: Case = {
    what: `The chain by ${name}, 64 in flight`,
    unit: "execution",
    usual: 300,
    run: (calls, surroundings) => measure(surroundings, each, calls, 64),
  };
  const large: Case = {
    what: `The chain by ${name}, with a payload of 500 kB and 5 MB`,
    unit: "kB",
    usual: 500,
    run: async (kilobytes, surroundings) =>
      (await measure(surroundings, payload(0, kilobytes * 1000), 3, 1)) / 3,
  };
  return [
    [`${name.toLowerCase()}-many`, many],
    [`${name.toLowerCase()}-large`, large],
  ];
}

const clientAt = async ({ origin }: Surroundings) => createClient({ url: `${await origin()}/graphql` });

/** Times the client on an execution that has split into so many items. */
const onFanOut = (
  what: string,
  work: (run: ReturnType<ReturnType<typeof createClient>["get"]>) => Promise<number>,
): Case => ({
  what,
  unit: "message",
  usual: 3000,
  async run(items, surroundings) {
    const { id } = await (await surroundings.engine.start(fanOut, { items, each })).awaitEnd();
    const run = (await clientAt(surroundings)).get(id);
    return timed(async () => assert.equal(await work(run), items));
  },
});

const command = (
  what: string,
  unit: string,
  usual: number,
  prepare: (size: number, surroundings: Surroundings) => Promise<() => void>,
): Case => ({
  what,
  unit,
  usual,
  async run(size, surroundings) {
    const work = await prepare(size, surroundings);
    return timed(async () => work());
  },
});

const onFiles = (name: string, ...args: string[]) =>
  command(`\`millrace ${name}\``, "workflow", 5, async (count) => {
    const folder = projectWith(orderFiles(count));
    return () => millrace(folder, name, ".", ...args);
  });

export const INTERFACES: Record<string, Case> = {
  ...Object.fromEntries(Object.entries(WAYS).flatMap(chainCases)),
  "client-output": onFanOut("Paging to the end of a node's output by client", async (run) => {
    let count = 0;
    for await (const _ of run.messages("step")) count++;
    return count;
  }),
  "client-events": onFanOut("Reading every event by client", async (run) => {
    let count = 0;
    for await (const event of run.events())
      if (event.type === "MessageEmitted" && event.nodeId === "step") count++;
    return count;
  }),
  "client-restart": onFanOut(
    "`restart` from a node by client, to the result",
    async (run) => ((await (await run.restart("step")).result()) as unknown[]).length,
  ),
  "client-signal": {
    what: "Start, list in `approvals`, and signal or cancel by client",
    unit: "execution",
    usual: 100,
    run: allOf(async (size, surroundings) => {
      const client = await clientAt(surroundings);
      await repeat(size, 32, () => client.start("waiting", each));
      for (let left = size; left > 0; ) {
        const { edges } = await client.approvals({ workflowId: "waiting" });
        await repeat(edges.length, 32, (index) => {
          const run = client.get(edges[index]?.node.executionId as string);
          return index % 2 ? run.cancel() : run.signal("go");
        });
        left -= edges.length;
      }
    }),
  },
  "http-list": {
    what: "One page of `executions` with nodes and results, by HTTP",
    unit: "execution",
    usual: 50,
    async run(first, surroundings) {
      const post = poster(await surroundings.origin());
      await repeat(first, 64, () => post(CHAIN_MUTATION, { input: each }));
      const query =
        "query ($first: Int) { executions(first: $first) { nodes { id status result nodes { status } } } }";
      return timed(async () => assert.equal((await post(query, { first })).executions.nodes.length, first));
    },
  },
  "client-deploy": {
    what: "`deployWorkflow` by client",
    unit: "node",
    usual: 49,
    async run(steps, surroundings) {
      const client = await clientAt(surroundings);
      const definitions = range(5).map(() => chainOf(`deployed-${Math.random()}`, steps).definition);
      return (await timed(() => repeat(5, 1, (index) => client.deploy(definitions[index])))) / 5;
    },
  },
  "cli-validate": onFiles("validate"),
  "cli-codegen": onFiles("codegen", "--out", "client.gen.ts"),
  "cli-run": command("`millrace run` of the order import", "order", 3000, async (count) => () => {
    assert(
      JSON.parse(
        millrace(".", "run", "examples/workflows/order-import.ts", "--input", JSON.stringify({ count })),
      ).length > 0,
    );
  }),
  "cli-list": command("`millrace list`", "execution", 100, async (count, { origin }) => {
    const url = await origin();
    const post = poster(url);
    await repeat(count, 64, () => post(CHAIN_MUTATION, { input: each }));
    return () =>
      assert.equal(
        JSON.parse(millrace(".", "list", "--url", url, "--limit", String(count), "--json")).length,
        count,
      );
  }),
};
