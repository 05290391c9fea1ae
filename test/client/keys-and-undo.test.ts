import { createClient, MillraceError } from "millrace/client";
import { expect, test } from "vitest";
import {
  beforeRelease,
  type booking,
  keyedWorkflows,
  type membership,
  released,
} from "../graphql/bookings.js";
import { useServer } from "../http/test-server.js";
import { collect, eventually, gate, reaches, refusal } from "../support/engines.js";
import type { TypesOf } from "./workflows.js";

const server = useServer({ workflows: keyedWorkflows });
const connect = () => createClient({ url: `${server.url}/graphql` });
const bookings = (namespace?: string) => connect().workflow<TypesOf<typeof booking>>("booking", namespace);
const memberships = () => connect().workflow<TypesOf<typeof membership>>("membership");

test("byKey looks up the latest execution at each call, in its workflow's namespace", async () => {
  const shop = bookings("shop");
  const handle = shop.byKey(17);
  await expect(handle.status()).rejects.toEqual(refusal("NOT_FOUND", '"17"'));
  expect(await handle.signal("paid", { keepFor: "1h" })).toMatchObject({
    outcome: "QUEUED",
    executionId: null,
  });
  await shop.start({ orderNo: "17" });
  expect(await handle.result()).toBe("17");

  const startAt = new Date("2999-01-31T09:00:00Z");
  const { id } = await shop.start({ orderNo: "17" }, { startAt, tags: { attempt: 2, note: undefined } });
  expect(await handle.summary()).toMatchObject({
    id,
    startAt: startAt.toISOString(),
    tags: { attempt: "2" },
  });
  expect((await shop.executions({ key: 17 })).edges).toHaveLength(2);
  expect((await shop.executions({ tags: { attempt: 2 } })).edges).toMatchObject([{ node: { id } }]);
  await expect(bookings().byKey(17).status()).rejects.toEqual(refusal("NOT_FOUND"));
});

test("a filter's tag without a value is refused, and does not match everything", async () => {
  await expect(bookings().executions({ tags: { customer: undefined } })).rejects.toEqual(
    refusal("BAD_INPUT"),
  );
});

test("a second start with a held key throws an error that has the holder's id", async () => {
  const { id } = await bookings().start({ orderNo: "taken" });
  const error = await bookings()
    .start({ orderNo: "taken" })
    .catch((error) => error);
  expect(error).toBeInstanceOf(MillraceError);
  expect(error).toMatchObject({ code: "ALREADY_RUNNING", status: 409, holderId: id });
  expect((await bookings().start({ orderNo: "taken" }, { ifRunning: "use" })).id).toBe(id);
});

test("result and watch end only after the undo", async () => {
  const { open, opened } = gate();
  beforeRelease.set("awaited", () => opened);
  const run = await bookings().start({ orderNo: "awaited" });
  await reaches(run, "WAITING");
  await run.cancel();
  const result = run.result().catch((error) => ({ error, wasReleased: released.includes("awaited") }));
  const states = collect(run.watch());
  await eventually(async () =>
    expect((await run.undos()).edges).toMatchObject([{ node: { nodeId: "reserve", status: "PENDING" } }]),
  );
  open();
  expect(await result).toMatchObject({
    error: { code: "CANCELLED", execution: { undo: { status: "DONE" } } },
    wasReleased: true,
  });
  expect((await states).at(-1)?.undo).toEqual({ status: "DONE", total: 1, done: 1, failed: 0 });
});

test("an approval answers a race with any of its signals, and result follows continueAsNew", async () => {
  const client = memberships();
  const run = await client.start({ member: "kim" });
  const result = run.result();
  const nextApproval = () =>
    eventually(async () => {
      const [open] = (await client.approvals()).edges;
      if (!open) throw new Error("No wait is open yet");
      return open.node;
    });
  const first = await nextApproval();
  expect(first.names).toEqual(["changed", "cancelled"]);
  await first.answerWith("changed", { data: { plan: "pro" } });
  await run.awaitEnd();
  const second = await nextApproval();
  await expect(first.answerWith("cancelled")).rejects.toEqual(refusal("NOT_WAITING"));
  await second.answerWith("cancelled");
  expect(await result).toBe("pro");
});
