import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export const PER_SECOND = 10;
const AT_ONCE = 4;
const ANSWER_MS = 20;

interface Call {
  tenant: string;
  at: number;
  status: 200 | 429;
}

/** Stands in for a CRM that allows each tenant 10 requests in any second and 4 at once. `timeOf` is its clock. */
export async function startCrm(timeOf: (request: IncomingMessage) => number = () => Date.now()) {
  const calls: Call[] = [];
  const underWay = new Set<Call>();
  const blockedUntil = new Map<string, number>();

  function isOverLimit(tenant: string, at: number) {
    const served = calls.filter((call) => call.tenant === tenant && call.status === 200);
    const times = [...served.map((call) => call.at), at].sort((a, b) => a - b);
    return (
      times.some((time, index) => time - (times[index - PER_SECOND] ?? Number.NEGATIVE_INFINITY) < 1000) ||
      served.filter((call) => underWay.has(call)).length >= AT_ONCE
    );
  }

  const server = createServer(async (request, response) => {
    const query = new URL(request.url ?? "", "http://crm").searchParams;
    const [tenant, at] = [query.get("tenant") ?? "", timeOf(request)];
    const blockedMs = (blockedUntil.get(tenant) ?? at) - at;
    const call: Call = { tenant, at, status: blockedMs > 0 || isOverLimit(tenant, at) ? 429 : 200 };
    calls.push(call);
    if (call.status === 429) {
      response.writeHead(429, { "retry-after": String(Math.max(1, Math.ceil(blockedMs / 1000))) }).end();
      return;
    }
    underWay.add(call);
    await sleep(ANSWER_MS);
    underWay.delete(call);
    response.end(JSON.stringify([`${query.get("list")} ${query.get("page")}`]));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls,
    refused: () => calls.filter(({ status }) => status === 429),
    /** Refuses all of a tenant's requests until then, as when another application has used up its allowance. */
    block: (tenant: string, until: number) => void blockedUntil.set(tenant, until),
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** What a sync of so many pages returns. */
export const contactsOf = (list: string, pages: number) =>
  Array.from({ length: pages }, (_, page) => `${list} ${page}`);
