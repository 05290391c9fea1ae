import { setTimeout as sleep } from "node:timers/promises";
import { join, workflow } from "millrace";
import { z } from "zod";
import { enter } from "./ledger.js";

/** The steps that handle more than one message at a time. */
export const CONCURRENCY: Record<string, number> = { square: 3 };

const numbered = z.object({ n: z.number() });

const child = workflow({ id: "stateful-child", input: numbered }, (start) =>
  start
    .step("negate", ({ n }, ctx) => {
      enter("negate", ctx);
      return -n;
    })
    .sleep("rest", 20),
);

/** Holds state in every way that a node can. It needs two `vote` signals, which may come at any time. */
export const stateful = workflow(
  { id: "stateful", input: numbered, signals: { vote: z.string(), veto: null } },
  (start) => {
    const squares = start
      .split("items", ({ n }) => [n, n + 1, n + 2, n + 3])
      .step(
        "square",
        async (n, ctx) => {
          enter("square", ctx);
          if (ctx.sequenceNumber === 2 && ctx.attempt === 1) throw new Error("The first attempt fails");
          // Later items finish first, so they are recorded while an earlier one is still at work.
          if (ctx.sequenceNumber === 1) await sleep(60);
          return n * n;
        },
        { concurrency: CONCURRENCY.square, retry: { backoff: 20 } },
      )
      .delay("pace", 5)
      .gather("squares");
    const negatives = squares
      .split("ends", (all) => [{ n: Math.min(...all) }, { n: Math.max(...all) }])
      .subWorkflow("children", child, { concurrency: 2, singleResult: true })
      .gather("negatives");
    const votes = negatives
      .split("voters", () => ["first", "second"])
      .waitForSignal("ballot", "vote", { keepEarlySignal: null })
      .map("vote", (voter, ctx) => `${voter}: ${ctx.metadata["signal.data"]}`)
      .gather("votes");

    const count = (nodeId: string) => (tally: { round: number }, ctx: Parameters<typeof enter>[1]) => {
      enter(nodeId, ctx, tally.round + 1);
      return { round: tally.round + 1 };
    };
    const looped = start
      .map("zero", () => ({ round: 0 }))
      .loop("count", count("count"), { until: ({ round }) => round === 2, maxIterations: 2, interval: 10 });
    const unopposed = looped.waitForSignal("objection", "veto", { timeout: 30 }).timedOut;

    return join("all", { squares, negatives, votes, unopposed })
      .map("restart", (all) => ({ ...all, round: 0 }))
      .loopStream("recount", (all, ctx) => ({ ...all, ...count("recount")(all, ctx) }), {
        until: ({ round }) => round === 3,
        maxIterations: 3,
        interval: 10,
      })
      .aggregate("batch", { size: 5 });
  },
);

/** The reference result, worked out with no engine. */
export function statefulResult(n: number, [first, second]: readonly string[]) {
  const all = {
    squares: [0, 1, 2, 3].map((offset) => (n + offset) ** 2),
    negatives: [0 - n ** 2, 0 - (n + 3) ** 2],
    votes: [`first: ${first}`, `second: ${second}`],
    unopposed: { round: 2 },
  };
  return { items: [1, 2, 3].map((round) => ({ ...all, round })), count: 3 };
}
