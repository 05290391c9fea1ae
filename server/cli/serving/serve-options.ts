import type { Limits } from "../../../sdk/model/limits.js";
import { ROLES } from "../../graphql/access.js";
import type { ApiKey, ServeOptions } from "../../http/options.js";
import type { LogFlags } from "../terminal/log.js";

export interface ServerFlags extends LogFlags, Partial<Limits> {
  readonly port?: number;
  readonly host?: string;
  readonly apiKey?: readonly string[];
  readonly allowOrigin?: readonly string[];
  readonly maxBodySize?: number;
  readonly graphiql: boolean;
  readonly databaseUrl?: string;
  readonly dataDir?: string;
  readonly retain?: number;
  readonly retainRuns?: number;
  readonly worker: boolean;
  readonly autoResume?: boolean;
  readonly lease?: number;
  readonly grace?: number;
  readonly maxInMemory?: number;
  readonly parkAfter?: number;
  readonly allowCommand?: readonly string[];
  readonly maxMessageSize?: number;
}

const API_KEY = /^(?:(?<name>[^:=]+)=)?(?<role>[a-z]+)(?:@(?<namespaces>[^:+]+(?:\+[^:+]+)*))?:(?<key>.+)$/is;

export function serveOptionsOf(flags: ServerFlags): ServeOptions {
  return {
    port: flags.port,
    host: flags.host,
    apiKeys: flags.apiKey?.map(parseApiKey),
    allowOrigins: flags.allowOrigin,
    maxBodyBytes: flags.maxBodySize,
    graphiql: flags.graphiql,
    databaseUrl: flags.databaseUrl,
    dataDir: flags.dataDir,
    retention: { maxAgeMs: flags.retain, maxRuns: flags.retainRuns },
    worker: flags.worker,
    autoResume: flags.autoResume,
    leaseMs: flags.lease,
    graceMs: flags.grace,
    maxInMemory: flags.maxInMemory,
    parkAfterMs: flags.parkAfter,
    allowCommands: flags.allowCommand,
    maxMessageBytes: flags.maxMessageSize,
    limits: {
      maxConcurrent: flags.maxConcurrent,
      maxConcurrentPerWorkflow: flags.maxConcurrentPerWorkflow,
      maxConcurrentPerNamespace: flags.maxConcurrentPerNamespace,
      onLimit: flags.onLimit,
      queueCapacity: flags.queueCapacity,
    },
  };
}

/** Errors name the key's position and never its text, which would end up in a log. */
function parseApiKey(text: string, index: number): ApiKey {
  const { name, role: written, namespaces, key } = API_KEY.exec(text)?.groups ?? {};
  const role = ROLES.find((known) => known === written?.toUpperCase());
  if (role && key) return { key, role, name, namespaces: namespaces?.split("+") };
  throw new Error(
    `API key ${index + 1} must be written ROLE:KEY or NAME=ROLE@NAMESPACE+NAMESPACE:KEY, ` +
      `where ROLE is one of ${ROLES.join(", ")}.`,
  );
}
