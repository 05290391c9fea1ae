import type { Workflow } from "millrace";
import { createClient, type ExecutionHandle } from "millrace/client";
import { createAccessToken, serve } from "millrace/server";
import { afterAll, expect, test } from "vitest";
import { supportAgent } from "../workflows/support-agent.js";

type Agent = typeof supportAgent extends Workflow<infer Types> ? Types : never;

const server = await serve({
  workflows: [supportAgent],
  port: 0,
  dataDir: ":memory:",
  apiKeys: [{ role: "ADMIN", key: "never-given-to-the-page" }],
});
afterAll(() => server.close());

/** Starts the agent, and returns the handle that a page with a token for it would have. */
async function openChat(rights = { cancel: true }) {
  const { id } = await server.engine.start(supportAgent, {});
  const signals = ["tool-approval", "follow-up"];
  const { token } = await createAccessToken(server.engine, { executionId: id, signals, ...rights });
  return createClient({ url: `${server.url}/graphql`, key: token })
    .workflow<Agent>("support-agent")
    .get(id);
}

async function untilAsked(chat: ExecutionHandle<Agent>) {
  for await (const { waits } of chat.watch({ descendants: true })) if (waits[0]) return waits[0];
  throw new Error("It ended without asking.");
}

test.each([
  ["approve", "Your refund is on its way."],
  ["reject", "A colleague will be in touch."],
] as const)("it streams each turn's tokens, and asks before a refund: %s", async (decision, answer) => {
  const chat = await openChat();
  const turns = new Map<string, string>();
  for await (const event of chat.events({ descendants: true })) {
    if (event.type === "ProgressReported")
      turns.set(event.executionId, (turns.get(event.executionId) ?? "") + event.data.token);
    if (event.type === "WaitOpened") await chat.signal("tool-approval", { decision, waitId: event.waitId });
  }

  expect([...turns.values()]).toEqual(["Let me find your order.", "I will ask for a refund.", answer]);
  expect((await chat.result()).answer).toBe(answer);
});

test("follow-ups reach the next turn in order, and do not answer the wait", async () => {
  const chat = await openChat();
  await untilAsked(chat);
  for (const text of ["Use my card.", "Thank you."])
    expect(await chat.signal("follow-up", { data: { text } })).toMatchObject({ outcome: "QUEUED" });
  await chat.signal("tool-approval");

  expect((await chat.result()).answer).toBe(
    "Your refund is on its way. I have noted: Use my card. I have noted: Thank you.",
  );
});

test("only a token with cancel stops it, and its turn with it", async () => {
  const [chat, readOnly] = await Promise.all([openChat(), openChat({ cancel: false })]);
  await expect(readOnly.cancel()).rejects.toMatchObject({ code: "FORBIDDEN" });

  const wait = await untilAsked(chat);
  expect((await chat.cancel()).status).toBe("CANCELLED");
  expect((await server.engine.operations.awaitEnd(wait.executionId)).status).toBe("CANCELLED");
  await expect(chat.signal("tool-approval")).rejects.toMatchObject({ code: "NOT_WAITING" });
});
