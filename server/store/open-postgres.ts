import { Worker } from "node:worker_threads";
import { drizzle } from "drizzle-orm/postgres-js";
import postgres from "postgres";
import { CASING, NOTIFY_CHANNEL, type OpenDatabase, PLANNER_SETTINGS } from "./database.js";

const POOL_SIZE = 8;
const RENEWALS_PER_LEASE = 5;

// Left to choose, PostgreSQL often plans a prepared statement anew each time, which takes longer than running it.
const SESSION_SETTINGS = { ...PLANNER_SETTINGS, plan_cache_mode: "force_generic_plan" };

const COMMON_OPTIONS = {
  connect_timeout: 10,
  queue_timeout: 15,
  backoff: 0.25,
  onnotice: () => {},
  types: { bigint: { to: 20, from: [20], parse: Number, serialize: String } },
};

/** The URL without its password or options. */
export function describeUrl(url: string): string {
  return `PostgreSQL at ${url.replace(/^.*@|^\w+:\/\//, "").replace(/\?.*/, "")}`;
}

/** A pooler such as PgBouncer reports a made-up process id to its clients. */
async function isPooled(url: string): Promise<boolean> {
  const probe = postgres(url, { ...COMMON_OPTIONS, max: 1, prepare: false, query_timeout: 10 });
  try {
    const result =
      await probe`select pg_backend_pid() as pid, current_setting('server_encoding') as encoding`;
    const encoding: string = result[0]?.encoding;
    if (encoding !== "UTF8") throw new Error(`its encoding is ${encoding}. Create it with ENCODING 'UTF8'`);
    return result[0]?.pid !== result.state.pid;
  } finally {
    await probe.end({ timeout: 0 });
  }
}

export async function openPostgres(url: string): Promise<OpenDatabase> {
  if (!/^postgres(ql)?:\/\//.test(url)) throw new Error("its URL must begin with postgres://");
  // In transaction mode a pooler keeps neither prepared statements, nor settings, nor LISTEN.
  const pooled = await isPooled(url);
  const connect = (max: number, silenceSeconds: number): postgres.Sql =>
    postgres(url, {
      ...COMMON_OPTIONS,
      max,
      // The backstop for a network that goes silent, which TCP takes many minutes to notice.
      query_timeout: silenceSeconds,
      prepare: !pooled,
      connection: { application_name: "millrace", ...(pooled ? {} : SESSION_SETTINGS) },
    });
  const pool = connect(POOL_SIZE, 300);
  const committer = connect(1, 60);
  return {
    db: drizzle(pool, { casing: CASING }),
    commitDb: drizzle(committer, { casing: CASING }),
    description: describeUrl(url),
    exclusive: false,
    keepLease(serverId: string, leaseMs: number, onError: (error: unknown) => void): () => void {
      const everyMs = leaseMs / RENEWALS_PER_LEASE;
      const thread = new Worker(new URL("./lease-thread.js", import.meta.url), {
        workerData: { url, serverId, everyMs },
        execArgv: [],
      });
      const pulse = setInterval(() => thread.postMessage(null), everyMs);
      // Should the thread die, the lease runs out, a peer revokes it, and this server registers anew.
      thread.on("error", (error) => {
        clearInterval(pulse);
        onError(error);
      });
      return () => {
        clearInterval(pulse);
        void thread.terminate();
      };
    },
    listen(receive: (notification: string) => void): void {
      // Without notifications, polling gives the same results a little later.
      if (!pooled) pool.listen(NOTIFY_CHANNEL, receive).catch(() => {});
    },
    async close(): Promise<void> {
      await Promise.all([pool.end({ timeout: 2 }), committer.end({ timeout: 2 })]);
    },
  };
}
