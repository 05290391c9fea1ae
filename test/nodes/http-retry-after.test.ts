import { beforeAll, describe, expect, test } from "vitest";
import { retryAfterMs } from "../../server/nodes/http-reply.js";
import { eventually } from "../support/engines.js";
import { startGraph } from "./support/bench.js";
import { line } from "./support/graph.js";
import { setProxyVariables, useMockServer } from "./support/mock-server.js";
import { secretBench } from "./support/secret-bench.js";

const date = "Sun, 06 Nov 1994 08:49:37 GMT";
const { bench } = secretBench({});

let requests = 0;
let retryAfter = "";
const { origin } = useMockServer((_, response) => {
  response.writeHead(++requests === 1 ? 429 : 200, { "retry-after": retryAfter, date }).end();
});
beforeAll(() => setProxyVariables({}));

describe("Retry-After", () => {
  const read = (headers: Record<string, string>) =>
    retryAfterMs({ status: 429, headers, bytes: Buffer.of(), isEncoded: false });

  test.each([
    ["3", 3_000],
    ["0.5", 500],
    ["Sun, 06 Nov 1994 08:50:37 GMT", 60_000],
    ["Sunday, 06-Nov-94 08:50:37 GMT", 60_000],
    ["Sun Nov  6 08:50:37 1994", 60_000],
    ["Sun, 06 Nov 1994 08:00:00 GMT", 0],
    ["-1", undefined],
    ["soon", undefined],
    ["", undefined],
  ])("is read (%#)", (written, ms) => {
    expect(read({ "retry-after": written, date })).toBe(ms);
  });

  test("as a date is measured against the local clock if the response has no Date", () => {
    const ms = read({ "retry-after": new Date(Date.now() + 3_600_000).toUTCString() });
    expect(Math.round((ms as number) / 600_000)).toBe(6);
  });

  test.each(["3600", "Sun, 06 Nov 1994 09:49:37 GMT"])(
    "of %s delays the next attempt, past maxBackoffMs",
    async (written) => {
      [requests, retryAfter] = [0, written];
      const engine = { retry: { maxAttempts: 2, backoffMs: 100, maxBackoffMs: 1_000 } };
      const run = await startGraph(bench.engine, line({ node: ["HTTP_REQUEST", { url: origin(), engine }] }));
      await eventually(async () => expect(await run.eventsOf("AttemptFailed")).toHaveLength(1));
      await bench.advance("59m");
      expect(requests).toBe(1);
      await bench.advance("10m");
      expect([(await run.awaitEnd()).status, requests]).toEqual(["SUCCESS", 2]);
    },
  );

  test.each(["86401", "1798893208", "9".repeat(400), "Sun, 06 Nov 2084 08:49:37 GMT"])(
    "of more than a day is ignored, and the failure says so (%#)",
    async (written) => {
      [requests, retryAfter] = [0, written];
      const engine = { retry: { maxAttempts: 2, backoffMs: 100 } };
      const run = await startGraph(bench.engine, line({ node: ["HTTP_REQUEST", { url: origin(), engine }] }));
      await eventually(async () => expect(await run.eventsOf("AttemptFailed")).toHaveLength(1));
      expect(JSON.stringify(await run.eventsOf("AttemptFailed"))).toMatch("more than a day, and is ignored");
      await bench.advance("1s");
      expect([(await run.awaitEnd()).status, requests]).toEqual(["SUCCESS", 2]);
    },
  );
});
