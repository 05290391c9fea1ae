import { type Stream, workflow } from "millrace";
import { z } from "zod";
import { addOne, type Payload, STEPS } from "./contender.js";

const input = z.custom<Payload>();

export const itemsOf = (items: number, each: Payload) =>
  Array.from({ length: items }, (_, count) => ({ ...each, count }));

export const chainOf = (id: string, steps: number) =>
  workflow({ id, input, autoResume: true }, (start) => {
    let stream: Stream<Payload> = start;
    for (let step = 1; step <= steps; step++) stream = stream.step(`step-${step}`, addOne);
    return stream;
  });

export const chain = chainOf("chain", STEPS);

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
