import { type LimitOptions, type Stream, workflow } from "millrace";
import { z } from "zod";
import { addOne, type Payload, STEPS } from "./contender.js";
import { checkOrder, nextTurn, type Order, TURNS, type Turn } from "./real-data.js";

const input = z.custom<Payload>();

export const itemsOf = (items: number, each: Payload) =>
  Array.from({ length: items }, (_, count) => ({ ...each, count }));

interface Naming {
  key?: (payload: Payload) => number;
  tags?: (payload: Payload) => Record<string, string | number>;
}

export const chainOf = (
  id: string,
  steps: number,
  naming: Naming = {},
  options: { limit?: LimitOptions<Payload> } = {},
) =>
  workflow({ id, input, autoResume: true, ...naming }, (start) => {
    let stream: Stream<Payload> = start;
    for (let step = 1; step <= steps; step++) stream = stream.step(`step-${step}`, addOne, options);
    return stream;
  });

export const chain = chainOf("chain", STEPS);

export const keyedChain = chainOf("keyed-chain", STEPS, {
  key: ({ count }) => count,
  tags: ({ count }) => ({ customer: Math.floor(count / 5), channel: "web" }),
});

const neverReached = { name: "api", rate: { max: 10_000_000, per: "1s" }, concurrency: 100_000 } as const;

export const limitedChain = chainOf(
  "limited-chain",
  STEPS,
  {},
  { limit: { ...neverReached, key: ({ padding }) => padding.length } },
);

export const checking = workflow({ id: "order", input: z.custom<Order>() }, (start) => {
  let stream: Stream<Order> = start;
  for (let step = 1; step <= STEPS; step++)
    stream = stream.assign(`check-${step}`, (order) => checkOrder(order, step));
  return stream;
});

export const talking = workflow({ id: "transcript", input: z.custom<{ turns: Turn[] }>() }, (start) =>
  start.loop("talk", async ({ turns }) => ({ turns: [...turns, await nextTurn(turns)] }), {
    until: ({ turns }) => turns.length === TURNS,
    maxIterations: TURNS,
  }),
);

const child = chainOf("child", 3);

export const parent = workflow({ id: "parent", input }, (start) =>
  start
    .subWorkflow("first", child, { singleResult: true })
    .subWorkflow("second", child, { singleResult: true }),
);

export const fanOut = workflow(
  { id: "fan-out", input: z.custom<{ items: number; each: Payload }>() },
  (start) =>
    start
      .split("split", ({ items, each }) => itemsOf(items, each))
      .step("step", addOne, { concurrency: 256 })
      .gather("gather"),
);

export const waiting = workflow({ id: "waiting", input, signals: { go: null } }, (start) =>
  start.waitForSignal("wait", "go").step("step", addOne),
);
