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
  ],
  // Supabase
  ...["supa", "workaround"],
  // libpq
  ...["keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"],
  ...["gssencmode", "sslcompression", "sslsni", "fallback_application_name", "load_balance_hosts"],
  // node-postgres and JDBC
  ...["uselibpqcompat", "currentSchema"],
];

const SETS_TLS = ["sslmode", "ssl", "sslrootcert", "sslcert"];

function translateTls(query: URLSearchParams): void {
  const certificate = query.get("sslcert");
  // To Prisma this is the server's certificate. A client's would come with a key.
  if (certificate !== null && !query.has("sslkey") && !query.has("sslrootcert")) {
    query.delete("sslcert");
    query.set("sslrootcert", certificate);
  }
  const mode = query.get("sslmode");
  if (mode === "no-verify") query.set("sslmode", "require");
  if (query.get("sslaccept") === "strict" && mode !== "disable") query.set("sslmode", "verify-full");
}

/** The URLs to try, in order. If it says nothing of TLS, that is tried first, as libpq does. */
export function driverUrls(url: string): string[] {
  if (!/^postgres(ql)?:\/\//.test(url))
    throw new Error(
      "its URL must begin with postgres://. Give PostgreSQL's direct URL, or --data-dir for the embedded database",
    );
  const [, base = "", given = ""] = /^((?:[^/?]*\/\/[^/]*@)?[^?]*)\??(.*)$/s.exec(url) ?? [];
  const query = new URLSearchParams(given);
  translateTls(query);
  for (const name of FOR_OTHER_CLIENTS) query.delete(name);
  // The driver leaves out the port before the path if the host, such as a socket's folder, is an option.
  const port = /:(\d+)(?:\/[^/@]*)?$/.exec(base)?.[1];
  if (port && query.has("host") && !query.has("port")) query.set("port", port);
  const isDecided = SETS_TLS.some((name) => query.has(name)) || process.env.PGSSLMODE || process.env.PGSSL;
  return (isDecided ? [""] : ["&sslmode=prefer", "&sslmode=disable"]).map((tls) => `${base}?${query}${tls}`);
}
