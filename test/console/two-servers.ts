import { type RunningServer, type ServeOptions, serve } from "millrace/server";
import type { Page } from "playwright-core";
import { afterAll, beforeAll } from "vitest";
import { withBrowser } from "../support/browser.js";
import { withPostgres } from "../support/databases.js";
import { range } from "../support/engines.js";
import { startBalancer } from "./balancer.js";
import { buildConsole, confine } from "./browsing.js";

const apiKeys = [
  ...["Kim", "Sam"].map((name) => ({ name, role: "OPERATOR", key: `the-key-of-${name}` }) as const),
  { name: "Vi", role: "VIEWER", key: "the-key-of-Vi-who-views" } as const,
];

type Site = { options: ServeOptions; engine: RunningServer["engine"] };
type Visit = (path: string, name?: string, prepare?: (page: Page) => Promise<unknown>) => Promise<Page>;

/** Runs a suite in a browser, against two servers on PostgreSQL behind one address. */
export function withTwoServers(
  workflows: ServeOptions["workflows"],
  suite: (site: Site, visit: Visit) => void,
) {
  withPostgres((database) =>
    withBrowser((open) => {
      const site = {} as Site;
      let servers: RunningServer[] = [];
      let balancer: Awaited<ReturnType<typeof startBalancer>>;
      beforeAll(async () => {
        const [consoleDir, location] = await Promise.all([buildConsole(), database.create()]);
        site.options = { ...location, consoleDir, apiKeys, port: 0 };
        servers = await Promise.all(range(2).map(() => serve({ ...site.options, workflows })));
        site.engine = (servers[0] as RunningServer).engine;
        balancer = await startBalancer(servers.map(({ url }) => url));
      });
      afterAll(async () => {
        balancer?.close();
        await Promise.all(servers.map((server) => server.close()));
      });

      suite(site, async (path, name = "Kim", prepare = undefined) => {
        const page = await open("about:blank");
        confine(page, balancer.url);
        const key = apiKeys.find((each) => each.name === name)?.key as string;
        await page.addInitScript((key) => sessionStorage.setItem("millrace.key", key), key);
        await prepare?.(page);
        await page.goto(`${balancer.url}/#/${path}`);
        return page;
      });
    }),
  );
}
