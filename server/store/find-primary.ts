import postgres from "postgres";
import { isUnreachable, READ_ONLY } from "./database-error.js";

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** The PostgreSQL server that a URL leads to. */
export interface Primary extends Address {
  /** Changes with every restart, and with every failover. */
  readonly startedAt: string;
  /** Whether a pooler such as PgBouncer is in between. */
  readonly isPooled: boolean;
  readonly synchronousCommit: string;
  readonly version: number;
  /** Whether it has been at work on one of Millrace's statements for some seconds, or waiting for a lock or a standby. */
  readonly isBusy: boolean;
}

interface Answer extends Omit<Primary, keyof Address | "isPooled"> {
  readonly pid: number;
  readonly encoding: string;
  readonly isReadOnly: boolean;
}

export interface Search {
  readonly timeoutSeconds: number;
  /** Whether a standby will do. */
  readonly onlyReads: boolean;
  /** It is chosen if several hosts accept writes. */
  readonly preferred?: Address;
  readonly signal?: AbortSignal;
}

export const APPLICATION_NAME = "millrace";

const QUESTION = `
  set local statement_timeout = 0;
  select pg_backend_pid() as pid, current_setting('server_encoding') as encoding,
    extract(epoch from pg_postmaster_start_time())::text as "startedAt",
    current_setting('transaction_read_only')::boolean as "isReadOnly",
    current_setting('synchronous_commit') as "synchronousCommit",
    current_setting('server_version_num')::integer as version,
    exists (
      select from pg_stat_activity
      where datname = current_database() and application_name = '${APPLICATION_NAME}' and state = 'active'
        and wait_event is distinct from 'ClientRead' and query_start < now() - interval '5 seconds') as "isBusy"`;

export function isSameAddress(one: Address, other: Address): boolean {
  return one.host === other.host && one.port === other.port;
}

/** The driver's options for one of a URL's hosts. As lists, since it would split an IPv6 address at its colons. */
export function addressOptions({ host, port }: Address): { host: string[]; port: number[] } {
  return { host: [host], port: [port] };
}

function addressesOf(url: string, preferred: Address | undefined): Address[] {
  const { host: hosts, port: ports } = postgres(url).options;
  const all = hosts.map((host, index) => ({ host, port: ports[index] as number }));
  return preferred ? [preferred, ...all.filter((address) => !isSameAddress(address, preferred))] : all;
}

async function ask(probe: postgres.Sql, address: Address, onlyReads: boolean): Promise<Primary> {
  const [, rows] = await probe.unsafe<[unknown, postgres.RowList<[Answer]>]>(QUESTION);
  const { pid, encoding, isReadOnly, ...answer } = rows[0];
  if (encoding !== "UTF8") throw new Error(`its encoding is ${encoding}. Create it with ENCODING 'UTF8'`);
  if (isReadOnly && !onlyReads) throw Object.assign(new Error("it is read-only"), { code: READ_ONLY });
  // A pooler reports a made-up process id to its clients.
  return { ...address, ...answer, isPooled: pid !== rows.state.pid };
}

/** Asks all of the URL's hosts at once, each on a new connection, and returns the first in order that accepts writes. */
export async function findPrimary(url: string, search: Search): Promise<Primary> {
  const { timeoutSeconds, onlyReads, preferred, signal } = search;
  const probes = addressesOf(url, preferred).map((address) => {
    const probe = postgres(url, {
      ...addressOptions(address),
      max: 1,
      target_session_attrs: "any",
      connect_timeout: timeoutSeconds,
      query_timeout: timeoutSeconds,
      cancel_timeout: 0.1,
      backoff: 0.25,
      onnotice: false,
      connection: { application_name: APPLICATION_NAME },
    });
    return { probe, outcome: Promise.allSettled([ask(probe, address, onlyReads)]) };
  });
  const endAll = (): Promise<unknown> => Promise.all(probes.map(({ probe }) => probe.end({ timeout: 0 })));
  signal?.addEventListener("abort", endAll);
  try {
    const errors: unknown[] = [];
    for (const { outcome } of probes) {
      const [settled] = await outcome;
      if (settled.status === "fulfilled") return settled.value;
      errors.push(settled.reason);
    }
    throw errors.find((error) => !isUnreachable(error)) ?? errors[0];
  } finally {
    signal?.removeEventListener("abort", endAll);
    // Not awaited, since it waits for a connection to a silent host to time out.
    void endAll();
  }
}
