import { type ExecutionSummary, paginate } from "millrace/client";
import { readEffects } from "../recovery/support/effects.js";
import { type LedgerEntry, readLedger } from "../recovery/support/ledger.js";
import { chainsOf, type Event, groupBy } from "../recovery/support/repeats.js";
import { query } from "../support/databases.js";
import { collect } from "../support/engines.js";
import { firstIdOf } from "./generations.js";
import { type Lease, readLeases } from "./leases.js";
import { POISON_LIVES, type Stage } from "./stage.js";
import { RATE } from "./traffic-workflows.js";
import { generationOfVersion } from "./workflows.js";

export type Stored = Pick<
  ExecutionSummary,
  "id" | "workflowId" | "version" | "status" | "held" | "continuedAsId" | "parentId" | "endedAt" | "key"
> & { input: { n: number; account?: string }; result: unknown; blockedBy: string | null };

const HISTORIES_AT_ONCE = 100;
const QUIET_MS = 600;
const STUCK_MS = 30_000;

const STORED = `query($filter: ExecutionFilter, $after: String) {
  executions(filter: $filter, first: 1000, after: $after) {
    edges { cursor node { id workflowId version status held continuedAsId parentId endedAt key input result blockedBy } }
    pageInfo { hasNextPage }
  }
}`;

export function readStored({ client }: Stage, filter?: object) {
  type Answer = {
    executions: { edges: { cursor: string; node: Stored }[]; pageInfo: { hasNextPage: boolean } };
  };
  return collect(
    paginate(async ({ after }) => {
      const { executions } = await client.request<Answer>(STORED, { filter, after });
      return { edges: executions.edges, ...executions.pageInfo };
    }),
  );
}

async function describeAll({ client }: Stage, stuck: readonly Stored[]) {
  const describeOne = async ({ id, workflowId, status, blockedBy }: Stored) => {
    const nodes = (await client.get(id).nodes()).filter(
      (node) => node.received > 0 && node.status !== "SUCCESS",
    );
    const failure = (await client.get(id).history({ types: ["AttemptFailed"] })).edges.at(-1)?.node;
    const why = blockedBy ?? (failure ? JSON.stringify(failure) : "");
    return `${workflowId} ${id} is ${status} at ${nodes.map(({ nodeId }) => nodeId).join(", ")}. ${why}`;
  };
  return (await Promise.all(stuck.slice(0, 10).map(describeOne))).join("\n");
}

/**
 * Waits until no execution, story, undo, `onEnd`, request for a permit or sent signal is left.
 * An execution that faults happened to hit 5 times running is left aborted, and
 * is resumed here as an operator would. Gives how many were.
 */
export async function drain(stage: Stage, openStories: ReadonlySet<string>) {
  let resumedByHand = 0;
  let unfinished: Stored[] = [];
  let others: string[] = [];
  let last = { state: "", since: Date.now() };
  const look = async () => {
    const stored = await readStored(stage, { status: ["QUEUED", "RUNNING", "WAITING", "ABORTED"] });
    const chains = [...chainsOf(stored).values()].filter(([first]) => first?.workflowId !== "poison");
    unfinished = chains.map((chain) => chain.at(-1) as Stored).filter((life) => !life.continuedAsId);
    for (const life of chains.map((chain) => chain.slice(POISON_LIVES - 1).at(-1))) {
      if (life?.status !== "ABORTED" || life.continuedAsId) continue;
      await stage.client.get(life.id).resume();
      resumedByHand++;
    }
    const endings = await query(
      stage.cluster.primaryUrl(),
      "select * from millrace.endings order by execution_id",
    );
    const leftOver = await query(
      stage.cluster.primaryUrl(),
      `select 'the request for a permit ' || r::text as line from millrace.permit_requests r
       union all select 'the sent signal ' || request from millrace.sent_signals order by line`,
    );
    others = [
      ...openStories,
      ...leftOver.map(({ line }) => String(line)),
      ...endings.map((row) => `the ending ${JSON.stringify(row)}`),
    ];
    // The list is no snapshot, so an execution that changes status under one look can escape it.
    const state = [...unfinished.map(({ id }) => id), ...others].join();
    if (state !== last.state) last = { state, since: Date.now() };
    return Date.now() - last.since > (state === "" ? QUIET_MS : STUCK_MS);
  };
  // A long queue takes as long as it takes, so only a look that keeps failing has a time limit.
  const lookOnce = async () => ({ isOver: await look() });
  while (!(await stage.until("the list of executions", lookOnce)).isOver) await stage.pause(300);
  if (unfinished.length > 0)
    throw new Error(`${unfinished.length} are stuck:\n${await describeAll(stage, unfinished)}`);
  if (others.length > 0) throw new Error(`${others.length} are stuck:\n${others.slice(0, 10).join("\n")}`);
  return resumedByHand;
}

/** History names a node as the execution's present graph does, so events are compared by the first generation's ids. */
export const withFirstId = (event: Event): Event =>
  "nodeId" in event ? { ...event, nodeId: firstIdOf(event.nodeId) } : event;

export type Aftermath = Awaited<ReturnType<typeof readAftermath>>;

export async function readAftermath(stage: Stage) {
  const executions = await readStored(stage);
  const readEvents = async (id: string) =>
    (await collect(paginate((page) => stage.client.get(id).history(page)))).map(withFirstId);
  const changing = executions.filter(({ version }) => generationOfVersion(version));
  const histories = new Map<string, Event[]>();
  while (changing.length > 0) {
    const some = changing.splice(0, HISTORIES_AT_ONCE);
    await Promise.all(some.map(async ({ id }) => histories.set(id, await readEvents(id))));
  }
  return {
    executions,
    /** The events of each execution whose workflow differs between the generations. */
    histories,
    leases: await readLeases(stage.cluster.primaryUrl()),
    chains: chainsOf(executions),
    payments: await query(stage.cluster.primaryUrl(), "select n from payments order by n"),
    credits: await query(stage.cluster.primaryUrl(), "select id, n, amount from credits order by n"),
    ledger: readLedger(stage.ledger),
    effects: readEffects(stage.ledger),
    eventsOf: async (id: string) => histories.get(id) ?? readEvents(id),
  };
}

/** The most limited calls of one account that began in one window, but for those of a server that had lost its lease. */
export function peakLimitedCalls({ executions, ledger, leases }: Aftermath) {
  const accounts = new Map(executions.map(({ id, input }) => [id, input?.account]));
  const covers = ({ pid, from, to }: Lease, entry: LedgerEntry) =>
    pid === entry.pid && from < entry.at + 1 && entry.at < (to ?? Number.POSITIVE_INFINITY);
  const calls = ledger.filter(
    (entry) => entry.nodeId === "limited-call" && leases.some((lease) => covers(lease, entry)),
  );
  let peak = 0;
  for (const ofAccount of groupBy(calls, ({ executionId }) => String(accounts.get(executionId))).values()) {
    for (const first of ofAccount)
      peak = Math.max(peak, ofAccount.filter(({ at }) => at >= first.at && at < first.at + RATE.per).length);
  }
  return peak;
}

/** The most transfers of one account that were under way at once, each from its first side effect to its end. */
export function peakTransfers(executions: readonly Stored[], ledger: readonly LedgerEntry[]) {
  const entries = groupBy(ledger, (entry) => entry.executionId);
  const transfers = executions.filter(({ workflowId }) => workflowId === "transfer");
  let peak = 0;
  for (const ofAccount of groupBy(transfers, ({ input }) => String(input.account)).values()) {
    const changes = ofAccount.flatMap(({ id, endedAt }) => {
      const from = entries.get(id)?.[0]?.at ?? Number.POSITIVE_INFINITY;
      const to = Date.parse(endedAt as string);
      return from < to
        ? [
            { at: from, by: 1 },
            { at: to, by: -1 },
          ]
        : [];
    });
    let underWay = 0;
    for (const { by } of changes.sort((a, b) => a.at - b.at || a.by - b.by)) {
      underWay += by;
      peak = Math.max(peak, underWay);
    }
  }
  return peak;
}
