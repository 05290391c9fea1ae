import { RetryAfterError, workflow } from "millrace";
import { z } from "zod";

const Sync = z.object({
  /** The CRM's address. `examples/tests/crm-sync.test.ts` has a server that stands in for it. */
  url: z.url().default("http://127.0.0.1:4100"),
  tenant: z.string().default("acme"),
  list: z.string().default("customers"),
  pages: z.int().min(1).max(1000).default(3),
});

export const crmSync = workflow(
  {
    id: "crm-sync",
    description: "Read a list from a CRM that allows each tenant 10 requests a second",
    input: Sync,
    // A burst of webhooks about one list makes one sync.
    debounce: { key: ({ tenant, list }) => `${tenant}/${list}`, period: "1s", maxWait: "1m" },
    autoResume: true,
  },
  (start) =>
    start
      .split("pages", ({ pages, ...sync }) => Array.from({ length: pages }, (_, page) => ({ ...sync, page })))
      .step("fetch", (page, ctx) => fetchPage(page, ctx.abortSignal), {
        concurrency: 4,
        limit: { name: "crm", key: ({ tenant }) => tenant, rate: { max: 10, per: "1s" }, concurrency: 4 },
      })
      .gather("all")
      .map("contacts", (pages) => pages.flat()),
);

async function fetchPage(
  { url, tenant, list, page }: { url: string; tenant: string; list: string; page: number },
  signal: AbortSignal,
): Promise<string[]> {
  const query = new URLSearchParams({ tenant, list, page: String(page) });
  const response = await fetch(`${url}/contacts?${query}`, { signal });
  // Another application may be using the same account.
  if (response.status === 429)
    throw new RetryAfterError("The CRM is rate limiting", {
      after: 1000 * (Number(response.headers.get("retry-after")) || 1),
    });
  if (!response.ok) throw new Error(`The CRM answered ${response.status}`);
  return z.array(z.string()).parse(await response.json());
}
