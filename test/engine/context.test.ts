import { AsyncLocalStorage } from "node:async_hooks";
import { execFile } from "node:child_process";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, inject, test } from "vitest";
import { z } from "zod";
import { eitherDatabase, embedded } from "../support/databases.js";
import { engineWith, eventually, range, sharedEngine } from "../support/engines.js";

eitherDatabase((database) => {
  test("no caller's async context reaches a workflow's functions, nor one function's another", async () => {
    const tenant = new AsyncLocalStorage<string>();
    const seen: [string, string | undefined][] = [];
    const look = (place: string) => seen.push([place, tenant.getStore()]);
    const input = z.number().refine(() => look("schema"));
    const child = workflow({ id: "child", input }, (start) => start.tap("inner", () => void look("child")));
    const parent = workflow(
      { id: "parent", input, signals: { go: null }, concurrency: { limit: 9, key: () => look("key") } },
      (start) =>
        start
          .filter("pure", () => look("pure") > 0)
          .tap("enter", (n) => look("step") && tenant.enterWith(`step of ${n}`))
          .waitForSignal("hold", "go")
          .subWorkflow("call", child)
          .tap("last", (_, ctx) => {
            ctx.abortSignal.addEventListener("abort", () => look("abort listener"));
            look("last");
            return hang(ctx);
          }),
    );
    const logger = { debug: () => look("logger"), info() {}, warn() {}, error() {} };
    const location = await database.create();
    const engine = await tenant.run("creator", () =>
      engineWith({ ...location, workflows: [parent], logger }),
    );
    await Promise.all(
      range(8).map((n) =>
        tenant.run(`caller ${n}`, async () => {
          const run = await engine.start(parent, n);
          await run.signal("go");
          await eventually(() => expect(seen.filter(([place]) => place === "last")).toHaveLength(8));
          await run.cancel();
          expect(tenant.getStore()).toBe(`caller ${n}`);
        }),
      ),
    );
    expect(seen.filter(([, store]) => store !== undefined)).toEqual([]);
    expect(new Set(seen.map(([place]) => place)).size).toBe(8);
  });

  const shared = sharedEngine(database);

  test("a context keeps all its fields when it is spread or destructured", async () => {
    const spreading = await shared.add(
      workflow({ id: "spreading", input: z.number() }, (start) =>
        start
          .map("pure", (_, ctx) => [{ ...ctx }.input, { ...ctx }.metadata.from])
          .step("step", (pure, { attempt: _, ...rest }) => {
            const { idempotencyKey, input, metadata, abortSignal, progress } = { ...rest };
            progress("half");
            return { pure, idempotencyKey, input, from: metadata.from, aborted: abortSignal.aborted };
          }),
      ),
    );
    const run = await shared.engine.start(spreading, 7, { metadata: { from: "test" } });
    expect(await run.result()).toEqual({
      pure: [7, "test"],
      idempotencyKey: expect.stringContaining(run.id),
      input: 7,
      from: "test",
      aborted: false,
    });
  });
});

test("the context in which the engine was first imported reaches no step", async () => {
  const source = pathToFileURL(inject("transpiledSource")).href;
  const { dataDir } = await embedded.create();
  const program = `
    import { AsyncLocalStorage } from "node:async_hooks";
    const tenant = new AsyncLocalStorage();
    await tenant.run("first request", async () => {
      const { workflow } = await import("${source}/sdk/index.js");
      const { createEngine } = await import("${source}/server/index.js");
      const who = workflow({ id: "who" }, (start) => start.step("look", () => tenant.getStore() ?? "nobody"));
      const engine = await createEngine({ workflows: [who], dataDir: ${JSON.stringify(dataDir)} });
      console.log(await (await engine.start(who)).result());
      await engine.close();
    });`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", program]);
  expect(stdout.trim()).toBe("nobody");
});
