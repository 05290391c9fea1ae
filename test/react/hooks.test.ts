import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import type { Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { unreliableNetwork } from "../client/unreliable-network.js";
import { failsOnce, review, workflows } from "../client/workflows.js";
import { membership } from "../graphql/bookings.js";
import { waitingIn } from "../graphql/changing.js";
import { useServer } from "../http/test-server.js";
import { withBrowser } from "../support/browser.js";
import { collect, eventually, range, reaches } from "../support/engines.js";
import { chat, script, turn } from "./chat.js";
import type { Probe } from "./hooks-page.js";

declare const probe: Probe;

const REACT_VERSIONS = [18, 19];
const folderOf = (url: string) => fileURLToPath(new URL(".", url));
const REACT_18 = {
  react: folderOf(import.meta.resolve("react-18")),
  "react-dom": folderOf(import.meta.resolve("react-dom-18")),
};

/** For a test that depends on how React renders. The others run on the latest version only. */
function testOnEachReact(name: string, body: (react: number) => Promise<void>) {
  test.each(REACT_VERSIONS)(`${name}, on React %i`, body);
}

withBrowser((open) => {
  const server = useServer({ workflows: [...workflows, membership, chat, turn] });
  const site = createServer();
  const verdict = { data: { by: "Sam" } };

  beforeAll(async () => {
    const scripts = new Map<string, string | undefined>();
    for (const react of REACT_VERSIONS) {
      // React's development build, since only that runs effects twice under Strict Mode.
      const { outputFiles } = await build({
        entryPoints: [fileURLToPath(new URL("hooks-page.tsx", import.meta.url))],
        alias: react === 18 ? REACT_18 : {},
        conditions: ["millrace-source"],
        define: { "process.env.NODE_ENV": '"development"' },
        bundle: true,
        write: false,
      });
      scripts.set(`/${react}/page.js`, outputFiles[0]?.text);
    }
    site.on("request", ({ url = "" }, response) => {
      const script = scripts.get(url);
      response.setHeader("content-type", `text/${script ? "javascript" : "html"}; charset=utf-8`);
      response.end(script ?? '<body><script src="page.js"></script>');
    });
    await once(site.listen(0, "127.0.0.1"), "listening");
  });
  afterAll(() => void site.close());

  async function openPage(options = {}, react = 19) {
    const network = await unreliableNetwork(server.url);
    const settings = encodeURIComponent(JSON.stringify({ url: network.url, ...options }));
    const page = await open(`http://127.0.0.1:${(site.address() as AddressInfo).port}/${react}/#${settings}`);
    expect(await page.evaluate(() => Number.parseInt(probe.reactVersion, 10))).toBe(react);
    return { network, page };
  }

  async function waiting(...items: string[]) {
    const run = await server.engine.start(review, items);
    onTestFinished(async () => void (await run.cancel()));
    await reaches(run, "WAITING");
    return run;
  }

  const show = (page: Page, view: Parameters<Probe["show"]>[0]) =>
    page.evaluate((view) => probe.show(view), view);
  const shows = (page: Page, text: string) => page.getByText(text).first().waitFor();

  test("useExecution follows a move to another graph, and tells of each event once", async () => {
    const [{ page }, { id, run, version, deploy }] = [await openPage(), await waitingIn(server, "moving")];
    await show(page, { ids: [id] });
    await shows(page, "WAITING");
    await deploy("safe");
    await run.upgrade();
    const versions = async () =>
      new Set((await page.evaluate(() => probe.renders)).flatMap((each) => each.version ?? []));
    const expected = new Set([version, (await run.summary()).version]);
    await eventually(async () => expect(await versions()).toEqual(expected));

    await run.cancel();
    const cursors = (await collect(run.events())).map(({ cursor }) => cursor);
    await eventually(async () => expect(await page.evaluate(() => probe.cursors)).toEqual(cursors));
  });

  test("useExecution answers the race that is shown with any of its signals, and follows continueAsNew", async () => {
    const [{ page }, run] = [await openPage(), await server.engine.start(membership, { member: "kim" })];
    const lastRender = () => page.evaluate(() => probe.renders.at(-1));
    await show(page, { ids: [run.id] });
    await shows(page, "WAITING");
    const stale = await page.evaluateHandle(() => probe.send);
    await run.signal("changed", { data: { plan: "pro" } });
    const { continuedAsId } = await run.awaitEnd();
    await eventually(async () =>
      expect(await lastRender()).toMatchObject({ shown: continuedAsId, status: "WAITING" }),
    );

    expect(await stale.evaluate((send) => send?.("cancelled").catch(({ code }) => code))).toBe("NOT_WAITING");
    await page.evaluate(() => probe.send?.("cancelled"));
    await eventually(async () =>
      expect(await lastRender()).toMatchObject({ status: "SUCCESS", result: "pro" }),
    );
  });

  testOnEachReact(
    "useExecution follows an execution to its result, and tells of each event once",
    async (react) => {
      const [{ page }, run] = [await openPage({}, react), await waiting("a")];
      await show(page, { ids: [run.id] });
      await shows(page, "WAITING");
      await show(page, { ids: [run.id], hidden: true });
      await show(page, { ids: [run.id] });
      await page.evaluate(() => probe.signal?.());
      await shows(page, "SUCCESS");

      const cursors = (await collect(run.events())).map(({ cursor }) => cursor);
      await eventually(async () => expect(await page.evaluate(() => probe.cursors)).toEqual(cursors));
      const renders = await page.evaluate(() => probe.renders);
      expect(renders.find(({ status }) => status === "SUCCESS")?.result).toEqual(["a by Kim"]);
    },
  );

  test("an onEvent that throws is reported, and still gets the later events", async () => {
    const [{ page }, run] = [await openPage(), await waiting("a")];
    await page.evaluate(() => {
      probe.onEventThrows = true;
      console.error = (_, error) => Object.assign(document, { title: error.message });
    });
    await run.signal("verdict", verdict);
    const cursors = (await collect(run.events())).map(({ cursor }) => cursor);
    await show(page, { ids: [run.id] });

    await eventually(async () => expect(await page.evaluate(() => probe.cursors)).toEqual(cursors));
    await shows(page, "SUCCESS");
    expect(await page.title()).toBe("A bug in the listener");
  });

  testOnEachReact("useExecution never shows one execution for the id of another", async (react) => {
    const [{ page }, first, second] = [await openPage({}, react), await waiting("a"), await waiting("b")];
    await second.cancel();
    for (const [id, text] of [
      [first.id, "WAITING"],
      ["missing", 'no execution "missing"'],
      [second.id, "CANCELLED"],
      [null, "Nothing"],
    ] as const) {
      await show(page, { ids: [id] });
      await shows(page, text);
    }
    const renders = await page.evaluate(() => probe.renders);
    expect(renders.filter(({ asked, shown }) => shown !== undefined && shown !== asked)).toEqual([]);
  });

  test("useExecution goes on with the execution that continued the one asked for", async () => {
    const [{ page }, run] = [await openPage(), await server.engine.start(failsOnce, {})];
    await run.awaitEnd();
    const retry = await run.retryNode("try");
    await show(page, { ids: [run.id] });
    await shows(page, "SUCCESS");
    expect(await page.evaluate(() => probe.renders.at(-1))).toMatchObject({
      shown: retry.id,
      result: "second time",
    });
  });

  test("useExecution follows a retry that comes after the failure was shown", async () => {
    const [{ page }, run] = [await openPage(), await server.engine.start(failsOnce, {})];
    await page.clock.install();
    await show(page, { ids: [run.id] });
    await shows(page, "FAILURE");
    await run.retryNode("try");
    await page.clock.fastForward(2000);
    await shows(page, "SUCCESS");
  });

  testOnEachReact(
    "with descendants it shows a child's tokens once, through a retry and a reconnect, and answers its wait",
    async (react) => {
      const [{ page, network }, run] = [await openPage({}, react), await server.engine.start(chat)];
      const says = (text: string) =>
        eventually(async () => expect(await page.getByRole("status").textContent()).toBe(text));
      await show(page, { chatId: run.id });
      script.push("You", "may");
      await says("Hm You may");
      script.push("fail");
      await says("Hm");
      script.push("We");
      await says("Hm We");

      network.isDown = true;
      network.cut();
      script.push("will", "refund", "end");
      await eventually(async () => expect(await run.waits({ descendants: true })).toHaveLength(1));
      network.isDown = false;
      await says("Hm We will refund");
      await show(page, { chatId: run.id, hidden: true });
      await show(page, { chatId: run.id });
      await page.getByRole("button", { name: "refund" }).click();

      expect((await run.awaitEnd()).status).toBe("SUCCESS");
      const events = await collect(run.events({ descendants: true }));
      await eventually(async () => expect(await page.evaluate(() => probe.cursors.at(-1))).toBe("end"));
      expect(await page.evaluate(() => probe.cursors)).toHaveLength(events.length);
      await says("Hm We will refund");
    },
  );

  test("the hooks of a page that was loaded during a long outage connect when it ends", async () => {
    const [{ page, network }, run] = [await openPage({ retryForMs: 0 }), await waiting("held")];
    network.isDown = true;
    await show(page, { ids: [run.id], approvals: true });
    await shows(page, "Cannot reach");
    network.isDown = false;
    await shows(page, "WAITING");
    await page.getByRole("button", { name: "held" }).waitFor();
    await eventually(async () => expect(await page.evaluate(() => probe.cursors)).not.toEqual([]));
  });

  testOnEachReact(
    "useCommand repeats an idempotency key just after a success, and not later or for another input",
    async (react) => {
      const { page } = await openPage({}, react);
      await show(page, { starter: true });
      async function startAt(ms: number, item: string) {
        await page.clock.setFixedTime(ms);
        const id = (await page.evaluate((item) => probe.start?.([item]), item)) as string;
        await server.engine.operations.cancel(id);
        return id;
      }
      const ids = [
        await startAt(0, "a"),
        await startAt(1000, "a"),
        await startAt(1000, "b"),
        await startAt(3000, "a"),
      ];
      expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 2, 3]);
    },
  );

  test("a click on a wait that someone else has answered does not approve the next", async () => {
    const [{ page, network }, run] = [await openPage(), await waiting("a", "b")];
    await show(page, { ids: [run.id] });
    await shows(page, "WAITING");
    network.silence();
    const [answered] = await run.waits();
    await run.signal("verdict", { ...verdict, waitId: answered?.id });

    await expect(page.evaluate(() => probe.signal?.())).rejects.toThrow(answered?.id);
    expect((await run.output("editor")).edges).toHaveLength(1);
  });

  testOnEachReact("useApprovals shows the oldest waits, and drops each as it is answered", async (react) => {
    const { page } = await openPage({}, react);
    await show(page, { approvals: true });
    const [first] = [await waiting("a"), await waiting("b"), await waiting("c")];
    await shows(page, "ab…");
    await page.getByRole("button", { name: "a" }).click();

    await eventually(async () => expect(await page.getByRole("navigation").textContent()).toBe("bc"));
    expect(await first.result()).toEqual(["a by Kim"]);
  });

  test("many subscriptions and waits share one connection, which closes when they are gone", async () => {
    const [{ page, network }, run] = [await openPage(), await waiting("a")];
    await show(page, { ids: range(20).map(() => run.id), approvals: true });
    const results = page.evaluate(
      (id) => Promise.all(Array.from({ length: 10 }, () => probe.client.get(id).result())),
      run.id,
    );
    await page.getByText("WAITING").nth(19).waitFor();
    expect(network.connections()).toBe(1);

    await run.signal("verdict", verdict);
    expect(await results).toEqual(range(10).map(() => ["a by Sam"]));
    await show(page, {});
    await eventually(() => expect(network.connections()).toBe(0));
  });

  test.each([
    ["a WebSocket", {}],
    ["server-sent events", { webSocket: false }],
  ])("a connection that goes silent is replaced, with %s", async (_, options) => {
    const [{ page, network }, run] = [await openPage(options), await waiting("a")];
    await page.clock.install();
    await show(page, { ids: [run.id] });
    await shows(page, "WAITING");

    network.silence();
    await run.cancel();
    await eventually(async () => {
      await page.clock.runFor(15_000);
      expect(await page.locator("p").textContent()).toBe("CANCELLED");
    });
  });
});
