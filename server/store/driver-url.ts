import { existsSync } from "node:fs";

// Database URLs are handed out for other clients. The driver would send their options to PostgreSQL, which refuses them.
const FOR_OTHER_CLIENTS = [
  // Prisma
  ...[
    "schema",
    "pgbouncer",
    "connection_limit",
    "pool_timeout",
    "socket_timeout",
    "statement_cache_size",
    "sslaccept",
    "pool",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "single_use_connections",
  ],
  // Supabase
  ...["supa", "workaround"],
  // libpq
  ...["keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"],
  ...["gssencmode", "sslcompression", "sslsni", "fallback_application_name", "load_balance_hosts"],
  // node-postgres and JDBC
  ...["uselibpqcompat", "currentSchema"],
];

const TLS_FILES = ["sslrootcert", "sslcert", "sslkey"];
const TLS_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
// The values that node-postgres and the driver have for `ssl` and `sslmode`.
const OTHER_TLS_MODES = new Map([
  ["no-verify", "require"],
  ["true", "verify-full"],
  ["1", "verify-full"],
  ["false", "disable"],
  ["0", "disable"],
]);

// A pasted password may contain @, / and ?, so the options begin only at a ? that is followed by `name=`.
const URL_PARTS =
  /^postgres(?:ql)?:\/\/(?:(?<login>(?:(?!\?\w+=)[^/])*|[^/:]*:(?:(?!\?\w+=)[^@])*)@)?(?<hosts>[^/?]*)(?<path>[^?]*)\??(?<options>.*)$/s;
const ONE_HOST = /^(\[.*\]|[^:]*)(:\d*)?$/;

interface UrlParts {
  readonly login?: string;
  readonly hosts: string;
  readonly path: string;
  readonly options: string;
}

function splitUrl(url: string): UrlParts | undefined {
  return URL_PARTS.exec(url.trim())?.groups as UrlParts | undefined;
}

function areValidHosts(hosts: string): boolean {
  return hosts.split(",").every((host) => ONE_HOST.test(host));
}

/** The URL without its password or options. Nothing of an invalid URL is shown, since any part may be the password. */
export function describeUrl(url: string): string {
  const parts = splitUrl(url);
  if (!parts || !areValidHosts(parts.hosts)) return "the database";
  return `PostgreSQL at ${(parts.hosts + parts.path).replace(/^.*@/, "")}`;
}

/** Percent-encodes a user name or a password, unless it already is. */
function encodeOnce(text: string): string {
  try {
    return encodeURIComponent(decodeURIComponent(text));
  } catch {
    return encodeURIComponent(text);
  }
}

function translateCertificates(query: URLSearchParams): void {
  for (const name of TLS_FILES) {
    const file = query.get(name);
    if (!file) query.delete(name);
    else if (file !== "system" && !existsSync(file))
      throw new Error(`its ${name} ${file} does not exist. A relative path starts from the current folder`);
  }
  const certificate = query.get("sslcert");
  // To Prisma this is the server's certificate. A client's would come with a key.
  if (certificate !== null && !query.has("sslkey") && !query.has("sslrootcert")) {
    query.delete("sslcert");
    query.set("sslrootcert", certificate);
  }
}

/** The values of `sslmode` to try, in order. `prefer` connects without TLS if TLS is refused, as in libpq. */
function tlsModes(query: URLSearchParams): string[] {
  const hasFiles = TLS_FILES.some((name) => query.has(name));
  const { PGSSLMODE, PGSSL } = process.env;
  const given =
    query.get("sslmode") || query.get("ssl") || PGSSLMODE || PGSSL || (hasFiles ? "require" : "prefer");
  const mode = OTHER_TLS_MODES.get(given) ?? given;
  if (!TLS_MODES.includes(mode)) throw new Error(`its sslmode must be one of ${TLS_MODES.join(", ")}`);
  if (query.get("sslaccept") === "strict" && mode !== "disable") return ["verify-full"];
  return mode === "prefer" && !hasFiles ? [mode, "disable"] : [mode];
}

/** The URLs to try, in order. */
export function driverUrls(url: string): string[] {
  const parts = splitUrl(url);
  if (!parts)
    throw new Error(
      "its URL must begin with postgres://. Give PostgreSQL's direct URL, without quotes, or --data-dir for the embedded database",
    );
  const { login, hosts, path, options } = parts;
  if (!areValidHosts(hosts))
    throw new Error(
      "its URL must look like postgres://user:password@host:5432/name. Percent-encode the password, and in a .env file put the URL in quotes",
    );
  const query = new URLSearchParams(options);
  translateCertificates(query);
  const modes = tlsModes(query);
  for (const name of [...FOR_OTHER_CLIENTS, "ssl", "sslmode"]) query.delete(name);
  // The driver leaves out the port before the path if the host, such as a socket's folder, is an option.
  const port = /:(\d+)$/.exec(hosts)?.[1];
  if (port && query.has("host") && !query.has("port")) query.set("port", port);
  const user = login === undefined ? "" : `${login.split(/:(.*)/s, 2).map(encodeOnce).join(":")}@`;
  return modes.map((mode) => `postgres://${user}${hosts}${path}?${query}&sslmode=${mode}`);
}
