import { expect, test } from "vitest";
import {
  beforeRelease,
  booking,
  failRelease,
  keyedWorkflows,
  membership,
  released,
  shopBooking,
} from "../graphql/bookings.js";
import { useServer } from "../http/test-server.js";
import { runCli } from "../support/cli.js";
import { reaches } from "../support/engines.js";
import { expectRefusal } from "./sources.js";

const server = useServer({ workflows: keyedWorkflows });
const millrace = (...args: string[]) => runCli(args, { env: { MILLRACE_URL: server.url } });
const output = async (...args: string[]) => (await millrace(...args)).stdout.trim();

test("start takes tags, a time and what to do about a held key, and list and show find it by those", async () => {
  const start = ["start", "shop/booking", "--input", '{"orderNo":"A-17"}'];
  const holder = await server.engine.start(shopBooking, { orderNo: "A-17" });
  await server.engine.start(booking, { orderNo: "A-17" });
  expectRefusal(await millrace(...start), new RegExp(`--if-running replace.*"millrace show ${holder.id}"`));

  const id = await output(
    ...start,
    "--if-running",
    "replace",
    "--tag",
    "a=b=c",
    "--tag",
    "rush=",
    "--start-at",
    "2999-01-31",
  );
  expect(await output("show", "--by-key", "shop/booking", "A-17")).toMatch(
    new RegExp(
      `^Execution +${id}\n.*Key +A-17\nTags +customer=kim, a=b=c, rush=\n.*Start at +2999-01-31T00`,
      "s",
    ),
  );
  const listed = async (...args: string[]) =>
    (await output("list", ...args)).match(/^[\da-f-]{36}(?=.* A-17 )/gm);
  expect(await listed("--by-key", "shop/booking", "A-17")).toEqual([id, holder.id]);
  expect(await listed("--tag", "a=b=c", "--tag", "customer=kim")).toEqual([id]);
});

test("signal --keep-for keeps a signal for a key's first execution", async () => {
  expect(await output("signal", "--by-key", "booking", "early", "paid", "--keep-for", "1h")).toMatch(
    /^The key has no execution yet\. The signal is kept for its first until \d/,
  );
  expect(await (await server.engine.start(booking, { orderNo: "early" })).result()).toBe("early");
});

test("show gives a command for each signal of a race", async () => {
  const run = await server.engine.start(membership, { member: "kim" });
  await reaches(run, "WAITING");
  expect(await output("show", run.id)).toMatch(
    /signal "changed" or "cancelled".*\n {2}millrace signal \S+ changed --wait \S+\n {2}millrace signal \S+ cancelled --wait/,
  );
});

test("cancel --no-undo skips the undo, undo runs it, and show says why it failed", async () => {
  const run = await server.engine.start(booking, { orderNo: "stuck" });
  await reaches(run, "WAITING");
  const target = ["--by-key", "booking", "stuck"];
  expect(await output("cancel", ...target, "--no-undo")).toBe(
    `Execution ${run.id} is CANCELLED, and its undo is SKIPPED.`,
  );

  failRelease("stuck");
  expectRefusal(
    await millrace("undo", ...target, "--watch"),
    /FAILED \(0 of 1 done, 1 failed\).*"reserve" has failed/,
  );
  expect(await output("show", run.id)).toMatch(
    /Undo +FAILED.*Blocked by +The undo of node "reserve".*\nreserve +FAILED +1 +NonRetryableError: The desk is closed/s,
  );
  beforeRelease.delete("stuck");
  expect(await output("undo", run.id, "--watch")).toContain("its undo is DONE (1 of 1 done)");
  expect(released).toContain("stuck");
});

test.each([
  [["start", "booking", "--tag", "rush"], "Give a name and a value"],
  [["list", "A-17"], "millrace list --by-key WORKFLOW KEY"],
  [["signal", "A-17", "paid", "--keep-for", "1h"], "--keep-for needs --by-key"],
  [["cancel", "--by-key", "booking", "unused"], 'no execution with the key "unused"'],
])("%j is refused", async (args, message) => {
  expectRefusal(await millrace(...args), message);
});
