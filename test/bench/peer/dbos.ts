import { DBOS } from "@dbos-inc/dbos-sdk";
import { addOne, type Contender, type Location, type Payload, STEPS } from "../contender.js";
import { checkOrder, nextTurn, type Order, TURNS, type Turn } from "../real-data.js";

const CONCURRENCY = 256;
const ONE_DAY_SECONDS = 86_400;

const step = DBOS.registerStep(addOne, { name: "addOne" });

const chainOf = (name: string, steps: number) =>
  DBOS.registerWorkflow(
    async (input: Payload) => {
      let value = input;
      for (let done = 0; done < steps; done++) value = await step(value);
      return value;
    },
    { name },
  );

const chain = chainOf("chain", STEPS);
const child = chainOf("child", 3);
const parent = DBOS.registerWorkflow(async (input: Payload) => child(await child(input)), { name: "parent" });

// A step returns only what it adds.
const checkStep = DBOS.registerStep(checkOrder, { name: "checkOrder" });
const checking = DBOS.registerWorkflow(
  async (order: Order) => {
    const checked = { ...order };
    for (let number = 1; number <= STEPS; number++) Object.assign(checked, await checkStep(checked, number));
    return checked;
  },
  { name: "order" },
);

const turnStep = DBOS.registerStep(nextTurn, { name: "nextTurn" });
const talking = DBOS.registerWorkflow(
  async () => {
    const turns: Turn[] = [];
    while (turns.length < TURNS) turns.push(await turnStep(turns));
    return turns;
  },
  { name: "transcript" },
);

// Steps must start in the same order in every replay, so they go in batches rather than through a pool.
const fanOut = DBOS.registerWorkflow(
  async (items: number, input: Payload) => {
    const results: Payload[] = [];
    for (let from = 0; from < items; from += CONCURRENCY) {
      const batch = Array.from({ length: Math.min(CONCURRENCY, items - from) }, (_, index) => from + index);
      results.push(...(await Promise.all(batch.map((count) => step({ ...input, count })))));
    }
    return results;
  },
  { name: "fanOut" },
);

const waiting = DBOS.registerWorkflow(
  async (input: Payload) => {
    await DBOS.recv("go", ONE_DAY_SECONDS);
    return step(input);
  },
  { name: "waiting" },
);

export async function open({ databaseUrl }: Location): Promise<Contender> {
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: databaseUrl,
    systemDatabasePoolSize: 20,
    applicationVersion: "1",
    logLevel: "error",
    enableOTLP: false,
    tracingEnabled: false,
    runAdminServer: false,
  });
  await DBOS.launch();
  const start = async (workflow: (input: Payload) => Promise<Payload>, input: Payload) => {
    const handle = await DBOS.startWorkflow(workflow)(input);
    return { id: handle.workflowID, result: () => handle.getResult() };
  };
  return {
    startChain: (input) => start(chain, input),
    chainResult: (id) => DBOS.retrieveWorkflow<Payload>(id).getResult({ pollingIntervalMs: 250 }),
    checkOrder: (order) => checking(order),
    talk: () => talking(),
    runParent: (input) => parent(input),
    fanOut: (items, input) => fanOut(items, input),
    startWaiting: (input) => start(waiting, input),
    signal: (id) => DBOS.send(id, true, "go"),
    close: () => DBOS.shutdown(),
  };
}
