import { IDLE_IN_TRANSACTION_MS, PLANNER_SETTINGS } from "./database.js";
import type { Primary } from "./find-primary.js";

/** Statements lock a row and then read what its last writer committed. At a higher level they would miss that, or fail. */
export const ISOLATION = "read committed";

/** What Millrace needs of a connection, whatever the defaults of the server, the database and the role are. */
function settingsFor({ synchronousCommit, version }: Primary): Record<string, string> {
  return {
    ...PLANNER_SETTINGS,
    // Left to choose, PostgreSQL often plans a prepared statement anew each time, which takes longer than running it.
    plan_cache_mode: "force_generic_plan",
    // `off` does not wait for the disk, and `local` does not wait for a synchronous standby.
    synchronous_commit: synchronousCommit.startsWith("remote_") ? synchronousCommit : "on",
    // A commit that a time-out stops is sent again, and would be stopped again.
    statement_timeout: "0",
    lock_timeout: "0",
    ...(version >= 170_000 && { transaction_timeout: "0" }),
    idle_in_transaction_session_timeout: String(IDLE_IN_TRANSACTION_MS),
    // A warning is the only sign that a commit's wait for the standby was cancelled.
    client_min_messages: "warning",
  };
}

/** The settings as start-up parameters, for a direct connection. */
export function startupSettings(primary: Primary): Record<string, string> {
  return { ...settingsFor(primary), default_transaction_isolation: ISOLATION, idle_session_timeout: "0" };
}

/** The settings as the first statements of a transaction. They end with it, so a pooler's other clients never see them. */
export function settingStatements(primary: Primary): string[] {
  const calls = Object.entries(settingsFor(primary)).map(
    ([name, value]) => `set_config('${name}', '${value}', true)`,
  );
  // Unlike `set transaction`, this form logs no warning outside `begin`.
  return [`set transaction_isolation = '${ISOLATION}'`, `select ${calls.join(", ")}`];
}
