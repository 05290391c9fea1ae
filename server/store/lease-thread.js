// Renews a server's lease from a thread of its own, so that a step that blocks the event loop does not lose it.
// It is JavaScript because a worker thread loads it with no compiler in between.
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import postgres from "postgres";

// A server that is blocked for this long is stuck, and its executions are better off elsewhere.
const LONGEST_BLOCK_MS = 10 * 60_000;

/** @type {import("./keep-lease.js").LeaseThreadData} */
const { url, isPooled, renewal, everyMs } = workerData;
const timeoutSeconds = Math.max(1, everyMs / 1000);
const sql = postgres(url, {
  max: 1,
  prepare: false,
  target_session_attrs: isPooled ? "any" : "read-write",
  backoff: 0,
  connect_timeout: timeoutSeconds,
  query_timeout: timeoutSeconds,
  cancel_timeout: 1,
  onnotice: () => {},
  connection: { application_name: "millrace" },
});

let lastPulse = performance.now();
parentPort?.on("message", () => {
  lastPulse = performance.now();
});

// The database ends a transaction whose server stalls between statements, but not one that stalls in the middle of
// sending one. Its locks would hold up every peer, even in revoking it, so this is done where nothing waits on them.
const endStalledTransactions = () => sql`
  select pg_terminate_backend(pid) from pg_stat_activity
  where datname = current_database() and usename = current_user and application_name = 'millrace'
    and backend_xid is not null and wait_event = 'ClientRead' and state_change < now() - interval '5 seconds'`;

/** @param {import("./keep-lease.js").LeaseThreadError} error */
function report({ message, code }) {
  parentPort?.postMessage({ message, code });
  // It has become read-only. The driver then connects to the URL's next host.
  if (code === "25006") void sql.close();
}

async function renewForEver() {
  for (;;) {
    if (performance.now() - lastPulse < LONGEST_BLOCK_MS) {
      await sql
        .batch(renewal.map((text) => sql.unsafe(text)))
        .then(() => parentPort?.postMessage(null), report);
    }
    await endStalledTransactions().catch(report);
    await sleep(everyMs);
  }
}

// Not a top-level await: Node.js 20 can crash the process if the thread is stopped while it begins such a module.
void renewForEver();
