type DriverError = Error & { readonly code?: string; readonly routine?: string };

export const READ_ONLY = "25006";
export const UNCONFIRMED_COMMIT = "UNCONFIRMED_COMMIT";
const WRAPAROUND = "WRAPAROUND";

/** Drizzle's wrapper, known by its fields, since a bundled application may have several copies of that class. */
function isQueryError(error: unknown): error is Error {
  return error instanceof Error && "query" in error && "params" in error && "cause" in error;
}

/** The driver's error, cut down to what may be logged. The rest quotes parameters and rows, which hold users' data. */
export function withoutParameters(error: unknown): unknown {
  if (!isQueryError(error)) return error;
  const { name, message, code, routine, stack } = error.cause as DriverError;
  return Object.assign(new Error(message), { name, code, routine, stack });
}

// Lost connections, rolled-back transactions, exhausted resources, shutdowns, I/O errors and read-only standbys.
const PASSING_STATE = /^(08|25006|25P03|40|53|55P03|57|58)/;
const PASSING_DRIVER_CODE =
  /^(CONNECT|QUEUE_TIMEOUT|QUERY_TIMEOUT|CANCEL_UNANSWERED|E(CONN|PIPE|TIMEDOUT|HOST|NET|NOTFOUND|NOENT|AI_))/;
// Bad values, broken constraints and exceeded limits.
const DATA_STATE = /^(22|23|54)/;

function errorCode(error: unknown): string {
  const { code = "", routine, message }: Partial<DriverError> = withoutParameters(error) ?? {};
  // The stop before transaction ids wrap around has the code of a value that is too large. Its message may be translated.
  const isWraparound =
    code === "54000" && /^GetNew(Transaction|MultiXact)Id|wraparound/.test(`${routine} ${message}`);
  return isWraparound ? WRAPAROUND : String(code);
}

export function isUnreachable(error: unknown): boolean {
  return PASSING_DRIVER_CODE.test(errorCode(error));
}

export function isReadOnly(error: unknown): boolean {
  return errorCode(error) === READ_ONLY;
}

/** Whether the same statement may succeed later. It may also have taken effect already. */
export function isOutage(error: unknown): boolean {
  const code = errorCode(error);
  return (
    PASSING_STATE.test(code) || isUnreachable(error) || code === UNCONFIRMED_COMMIT || code === WRAPAROUND
  );
}

/** Whether the statement was refused for the values in it, and always will be. */
export function isBadData(error: unknown): boolean {
  return DATA_STATE.test(errorCode(error)) || error instanceof RangeError;
}

/** Whether the handshake failed, or `pg_hba.conf` has no entry for a connection of this kind. */
export function mayBeTlsFault(error: unknown): boolean {
  return /^(28000|ERR_SSL|EPROTO)/.test(errorCode(error));
}

export function isDiskFull(error: unknown): boolean {
  return errorCode(error) === "53100";
}

const DISK_ADVICE = "Free some space on the database's disk; nothing that was acknowledged is lost.";
const CERTIFICATE_ADVICE =
  "Add sslrootcert=FILE to the database URL, with the certificate of the authority that signed the server's.";
const ADVICE: Readonly<Record<string, string>> = {
  [READ_ONLY]: "Give the primary's address in the database URL, or list the primary and its standbys.",
  [WRAPAROUND]: "Run VACUUM on that database; nothing that was acknowledged is lost.",
  "53300": "Allow more connections, or put a pooler in front of the database.",
  "28P01": "Check the user name and password in the database URL.",
  "28000":
    "Check the user name and sslmode in the database URL, and that the database lets it connect from here.",
  "3D000": "Create that database, or correct its name in the database URL.",
  "42704": "Remove that option from the database URL.",
  "42501": "The database user needs the right to create and use the schema millrace.",
  "53100": DISK_ADVICE,
  ENOSPC: DISK_ADVICE,
  EACCES: "Check the permissions, or choose another data folder.",
  SSL_NOT_SUPPORTED: "Turn TLS on in PostgreSQL, or remove sslmode from the database URL.",
  CHANNEL_BINDING_REQUIRED:
    "Connect to PostgreSQL directly with TLS, or remove channel_binding from the database URL.",
  SELF_SIGNED_CERT_IN_CHAIN: CERTIFICATE_ADVICE,
  DEPTH_ZERO_SELF_SIGNED_CERT: CERTIFICATE_ADVICE,
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: CERTIFICATE_ADVICE,
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: CERTIFICATE_ADVICE,
  ERR_INVALID_URL: "A database URL looks like postgres://user:password@host:5432/name.",
};

/** The cause and, where we know it, the remedy. */
export function describeDatabaseError(error: unknown): string {
  const cause = withoutParameters(error) as DriverError;
  const advice =
    ADVICE[errorCode(error)] ??
    (isUnreachable(error) ? "Check that PostgreSQL is running at that address." : "");
  return `${(cause.message || cause.code || String(cause)).replace(/\.$/, "")}. ${advice}`.trim();
}
