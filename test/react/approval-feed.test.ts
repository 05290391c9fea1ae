import { workflow } from "millrace";
import { createClient } from "millrace/client";
import { expect, onTestFinished, test } from "vitest";
import { membership } from "../graphql/bookings.js";
import { useServer } from "../http/test-server.js";
import { eventually, range, reaches, refusal } from "../support/engines.js";

const PAYLOAD_LENGTH = 20_000;
const TOO_LARGE = JSON.stringify({ errors: [{ message: "Too large", extensions: { code: "TOO_LARGE" } }] });

const bulky = workflow({ id: "bulky", signals: { ok: null } }, (start) =>
  start
    .split("each", () => range(12).map((index) => String(index).padEnd(PAYLOAD_LENGTH, ".")))
    .waitForSignal("review", "ok", { concurrency: 12 }),
);
const server = useServer({ workflows: [bulky, membership] });

test("watchApprovals transfers each payload once, and in smaller parts if an answer would be too large", async () => {
  const run = await server.engine.start(bulky, {});
  await eventually(async () => expect(await run.waits()).toHaveLength(12));
  let received = 0;
  const client = createClient({
    url: `${server.url}/graphql`,
    async fetch(url, request) {
      const { query, variables } = JSON.parse(request.body as string);
      // Stands for the server's limit on an answer, which is 128 MiB.
      if (query.includes("payload") && variables.first > 4) return new Response(TOO_LARGE);
      const response = await fetch(url, request);
      const counting = new TransformStream({
        transform(chunk, output) {
          received += chunk.length;
          output.enqueue(chunk);
        },
      });
      return new Response(response.body?.pipeThrough(counting), response);
    },
  });
  const pages = client.watchApprovals({ executionId: run.id, first: 10 });
  onTestFinished(async () => void (await pages.return()));
  for (const answered of range(3)) {
    const approvals = (await pages.next()).value?.edges.map(({ node }) => node) ?? [];
    expect(approvals.map(({ message }) => Number.parseInt(message.payload as string, 10))).toEqual(
      range(10).map((index) => answered + index),
    );
    await approvals[0]?.answer();
  }
  expect(received).toBeLessThan(14 * PAYLOAD_LENGTH);
});

test("answer refuses to choose among the signals of a race, and readOutcome names the one that came", async () => {
  const run = await server.engine.start(membership, { member: "kim" });
  await reaches(run, "WAITING");
  const { edges } = await createClient({ url: `${server.url}/graphql` }).approvals({ executionId: run.id });
  const approval = edges[0]?.node;
  await expect(approval?.answer({ data: { plan: "pro" } })).rejects.toEqual(
    refusal("BAD_INPUT", "answerWith"),
  );
  expect(await approval?.readOutcome()).toBeNull();
  await approval?.answerWith("cancelled");
  expect(await approval?.readOutcome()).toMatchObject({ status: "ANSWERED", name: "cancelled" });
});
