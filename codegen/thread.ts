import { parentPort } from "node:worker_threads";
import { generate } from "./generate.js";
import type { Job, Outcome } from "./generate-client.js";

parentPort?.on("message", async ({ options, replyTo }: Job) => {
  const outcome: Outcome = await generate(options).then(
    (client) => ({ client }),
    (error) => ({ error }),
  );
  replyTo.postMessage(outcome);
});
