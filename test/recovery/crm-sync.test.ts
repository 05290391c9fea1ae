import { fileURLToPath } from "node:url";
import { createClient } from "millrace/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { contactsOf, PER_SECOND, startCrm } from "../../examples/tests/crm-server.js";
import { databaseFlags, type ServerProcess, startServer } from "../support/cli.js";
import { withPostgres } from "../support/databases.js";
import { range } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";

const WORKFLOWS = fileURLToPath(new URL("support/crm-workflows.ts", import.meta.url));
// No two servers have room for all the syncs.
const FLAGS = ["--lease", "3s", "--max-in-memory", "8"];
const LISTS = range(20).map((n) => `list ${n}`);

withPostgres((database) => {
  let servers: ServerProcess[] = [];

  beforeAll(async () => {
    const flags = [...databaseFlags(await database.create()), ...FLAGS];
    servers = await Promise.all(range(3).map(() => startServer([WORKFLOWS, ...flags])));
  });
  afterAll(() => Promise.all(servers.map((server) => server.stop("SIGKILL"))));

  /** Runs the syncs to their end. The server that sends request number `killAt` is killed before it has the answer. */
  async function syncAll(tenant: string, pages: number, killAt?: number) {
    const senders: number[] = [];
    const crm = await startCrm(({ headers }) => {
      const pid = Number(headers["sent-by"]);
      if (senders.push(pid) === killAt) servers.find(({ child }) => child.pid === pid)?.child.kill("SIGKILL");
      // A busy machine can delay a request on its way for any time, so only the long run judges by arrival.
      return IS_LONG ? Date.now() : Number(headers["sent-at"]);
    });
    onTestFinished(crm.close);
    let turn = 0;
    const client = createClient({
      url: "http://127.0.0.1/graphql",
      webSocket: false,
      fetch(_, request) {
        const living = servers.filter(({ child }) => !child.killed);
        return fetch(`${living[turn++ % living.length]?.url}/graphql`, request);
      },
    });
    const runs = await Promise.all(
      LISTS.map((list) => client.start("crm-sync", { url: crm.url, tenant, list, pages })),
    );
    await expect
      .poll(() => crm.calls.length, { timeout: 50_000 })
      .toBeGreaterThanOrEqual(LISTS.length * pages);
    const results = await Promise.all(runs.map((run) => run.result()));

    const times = crm.calls.filter(({ status }) => status === 200).map(({ at }) => at);
    const seconds = (Math.max(...times) - Math.min(...times)) / 1000;
    // The first window's requests need not wait at all, so they do not count.
    const share = (times.length - PER_SECOND) / (seconds * PER_SECOND);
    const figures = {
      requests: senders.length,
      refused: crm.refused().length,
      servers: new Set(senders).size,
      share,
    };
    if (IS_LONG) process.stdout.write(`${tenant}: ${JSON.stringify(figures)}\n`);
    expect(crm.refused()).toEqual([]);
    expect(results).toEqual(LISTS.map((list) => contactsOf(list, pages)));
    return figures;
  }

  test("20 syncs of one tenant on three servers get no 429", async () => {
    const pages = IS_LONG ? 10 : 1;
    const figures = await syncAll("undisturbed", pages);
    expect(figures.requests).toBe(LISTS.length * pages);
    if (!IS_LONG) return;
    expect(figures.servers).toBe(3);
    expect(figures.share).toBeGreaterThanOrEqual(0.9);
  });

  test("they get none when a server is killed in the middle of a request, and all finish", async () => {
    const pages = IS_LONG ? 10 : 1;
    const { requests } = await syncAll("killed", pages, 8 * pages);
    expect(servers.filter(({ child }) => child.signalCode === "SIGKILL")).toHaveLength(1);
    expect(requests).toBeGreaterThan(LISTS.length * pages);
  });
});
