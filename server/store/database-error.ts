import { DrizzleQueryError } from "drizzle-orm";

type DriverError = Error & { readonly code?: string };

/** The driver's error, cut down to what may be logged. The rest quotes parameters and rows, which hold users' data. */
export function withoutParameters(error: unknown): unknown {
  if (!(error instanceof DrizzleQueryError)) return error;
  const { name, message, code, stack } = error.cause as DriverError;
  return Object.assign(new Error(message), { name, code, stack });
}

// Lost connections, rolled-back transactions, exhausted resources, shutdowns, I/O errors and read-only standbys.
const PASSING_STATE = /^(08|25006|25P03|40|53|55P03|57|58)/;
const PASSING_DRIVER_CODE =
  /^(CONNECT|QUEUE_TIMEOUT|QUERY_TIMEOUT|E(CONN|PIPE|TIMEDOUT|HOST|NET|NOTFOUND|NOENT|AI_))/;
// Bad values, broken constraints and exceeded limits.
const DATA_STATE = /^(22|23|54)/;

function errorCode(error: unknown): string {
  return String((withoutParameters(error) as DriverError | undefined)?.code ?? "");
}

/** Whether the same statement may succeed later. It may also have taken effect already. */
export function isOutage(error: unknown): boolean {
  const code = errorCode(error);
  return PASSING_STATE.test(code) || PASSING_DRIVER_CODE.test(code);
}

/** Whether the statement was refused for the values in it, and always will be. */
export function isBadData(error: unknown): boolean {
  return DATA_STATE.test(errorCode(error)) || error instanceof RangeError;
}

export function isDiskFull(error: unknown): boolean {
  return errorCode(error) === "53100";
}

const DISK_ADVICE = "Free some space on the database's disk; nothing that was acknowledged is lost.";
const ADVICE: Readonly<Record<string, string>> = {
  "28P01": "Check the user name and password in the database URL.",
  "28000": "Check the user name in the database URL, and that the database lets it connect from here.",
  "3D000": "Create that database, or correct its name in the database URL.",
  "42501": "The database user needs the right to create and use the schema millrace.",
  "53100": DISK_ADVICE,
  ENOSPC: DISK_ADVICE,
  EACCES: "Check the permissions, or choose another data folder.",
  ERR_INVALID_URL: "A database URL looks like postgres://user:password@host:5432/name.",
};

/** The cause and, where we know it, the remedy. */
export function describeDatabaseError(error: unknown): string {
  const cause = withoutParameters(error) as DriverError;
  const advice =
    ADVICE[errorCode(error)] ??
    (PASSING_DRIVER_CODE.test(errorCode(error)) ? "Check that PostgreSQL is running at that address." : "");
  return `${(cause.message || cause.code || String(cause)).replace(/\.$/, "")}. ${advice}`.trim();
}
