import { createHash } from "node:crypto";
import { nameFault } from "../../../sdk/format/id.js";
import { ROLES } from "../../graphql/access.js";
import type { ApiKey, Caller } from "../options.js";
import { isToken } from "./tokens.js";

export interface KeyHolder extends Caller {
  readonly digest: string;
  /** False if `name` is the default. */
  readonly isNamed: boolean;
}

export interface Keyring {
  readonly holders: readonly KeyHolder[];
  callerOf(authorization?: string | null): KeyHolder | undefined;
}

export function bearerOf(authorization: string | null | undefined): string | undefined {
  return authorization?.match(/^Bearer +(\S+) *$/i)?.[1];
}

// Keys are looked up by digest, so that the time taken does not reveal how close a guess was.
function digest(key: string): string {
  return createHash("sha256").update(key).digest("base64");
}

function faultOf({ key, role, name }: ApiKey): string | undefined {
  if (!ROLES.includes(role)) return `must have one of the roles ${ROLES.join(", ")}`;
  if (!/^[!-~]+$/.test(key ?? "")) return "must be printable ASCII without spaces, as it travels in a header";
  if (isToken(key)) return "must not begin like an access token";
  const fault = name === undefined ? undefined : nameFault(name);
  return fault && `has a name that ${fault}`;
}

/** Identifies callers by their key. Its errors name a key's position in the list, and never the key. */
export function keyring(apiKeys: readonly ApiKey[]): Keyring {
  const callers = new Map<string, KeyHolder>();
  for (const [index, apiKey] of apiKeys.entries()) {
    const { key, role, namespaces, name } = apiKey;
    const fault = faultOf(apiKey) ?? (callers.has(digest(key)) ? "is the same as an earlier one" : undefined);
    if (fault) throw new Error(`API key ${index + 1} ${fault}.`);
    callers.set(digest(key), {
      name: name ?? `${role.toLowerCase()}-${index + 1}`,
      role,
      namespaces,
      digest: digest(key),
      isNamed: name !== undefined,
    });
  }
  return {
    holders: [...callers.values()],
    callerOf: (authorization) => callers.get(digest(bearerOf(authorization) ?? "")),
  };
}
