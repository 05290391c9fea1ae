import type { ExecutionSummary, WorkflowEvent, WorkflowTypes } from "millrace/client";
import type { LedgerEntry } from "./ledger.js";

const CHAINS_AT_ONCE = 100;

export type Event = WorkflowEvent<WorkflowTypes>;
type Life = Pick<ExecutionSummary, "id" | "status" | "continuedAsId">;

export function groupBy<Item>(items: Iterable<Item>, nameOf: (item: Item) => string) {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const group = groups.get(nameOf(item));
    if (group) group.push(item);
    else groups.set(nameOf(item), [item]);
  }
  return groups;
}

/** Each execution that continues no other, followed by its successors, by the id of the first. */
export function chainsOf<Each extends Life>(executions: readonly Each[]) {
  const byId = new Map(executions.map((execution) => [execution.id, execution]));
  const successors = new Set(executions.map((execution) => execution.continuedAsId));
  const chainFrom = (life?: Each): Each[] =>
    life ? [life, ...chainFrom(byId.get(life.continuedAsId ?? ""))] : [];
  return new Map(
    executions.filter(({ id }) => !successors.has(id)).map((life) => [life.id, chainFrom(life)]),
  );
}

function records(event: Event, { nodeId, messageId, iteration, attempt }: LedgerEntry) {
  if (!("nodeId" in event) || event.nodeId !== nodeId) return false;
  if (event.type === "AttemptFailed") return event.messageId === messageId && event.attempt === attempt;
  if (event.type === "IterationEnded") return event.messageId === messageId && event.iteration === iteration;
  return event.type === "MessageEmitted" && iteration === undefined && event.message.id === messageId;
}

/**
 * Holds the ledger against the journal. An attempt may run again only in a successor of an aborted execution, only
 * if that had not recorded it, with the same idempotency key, and for no more than `concurrency` attempts of a node.
 */
export async function auditRepeats(given: {
  ledger: readonly LedgerEntry[];
  executions: readonly Life[];
  concurrency: Record<string, number>;
  eventsOf(executionId: string): Promise<Event[]>;
}) {
  const violations: string[] = [];
  const byExecution = groupBy(given.ledger, (entry) => entry.executionId);
  const workByKey = new Map<string, string>();
  let repeats = 0;

  async function auditChain([firstId, chain]: [string, Life[]]) {
    const keyByWork = new Map<string, string>();
    const entriesOf = chain.map(({ id }) => byExecution.get(id) ?? []);
    for (const [index, life] of chain.entries()) {
      const entries = entriesOf[index] ?? [];
      byExecution.delete(life.id);
      for (const { nodeId, messageId, iteration, key } of entries) {
        const work = `${firstId} ${nodeId} ${messageId} ${iteration}`;
        if ((keyByWork.get(work) ?? key) !== key) violations.push(`${work} had two idempotency keys`);
        if ((workByKey.get(key) ?? work) !== work) violations.push(`${key} was the key of different work`);
        keyByWork.set(work, key);
        workByKey.set(key, work);
      }
      const attemptOf = ({ key, attempt }: LedgerEntry) => `${key} attempt ${attempt}`;
      for (const [attempt, calls] of groupBy(entries, attemptOf)) {
        if (calls.length > 1) violations.push(`${attempt} ran ${calls.length} times in ${life.id}`);
      }

      const later = entriesOf.slice(index + 1).flat();
      if (later.length === 0) continue;
      const events = await given.eventsOf(life.id);
      for (const entry of later.filter((each) => events.some((event) => records(event, each)))) {
        violations.push(`${attemptOf(entry)} was recorded by ${life.id} and ran again`);
      }
      const ranLater = new Set(later.map(attemptOf));
      const repeated = entries.filter((entry) => ranLater.has(attemptOf(entry)));
      repeats += repeated.length;
      for (const [nodeId, { length }] of groupBy(repeated, (entry) => entry.nodeId)) {
        const allowed = life.status === "ABORTED" ? (given.concurrency[nodeId] ?? 1) : 0;
        if (length > allowed) violations.push(`${length} attempts of ${nodeId} in ${life.id} were repeated`);
      }
    }
  }

  const chains = [...chainsOf(given.executions)];
  while (chains.length > 0) await Promise.all(chains.splice(0, CHAINS_AT_ONCE).map(auditChain));
  for (const id of byExecution.keys()) violations.push(`A step ran for ${id}, which is not stored`);
  return { violations, repeats };
}
