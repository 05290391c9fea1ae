import type { Engine } from "../../engine/create-engine.js";
import type { SharedKeys } from "../../engine/operations.js";
import { keyedHash } from "../../graphql/secrets.js";
import { type Identify, identifier, notSignedIn } from "./identify.js";
import type { KeyHolder, Keyring } from "./keys.js";
import { roleAccess } from "./roles.js";
import { issueToken, type Maker } from "./tokens.js";

/**
 * A named key keeps its identity when it is replaced. A default name such as `admin-1` moves to another key when the
 * list changes, so it cannot be used as an identity. Without keys, every caller is trusted like code in the process.
 */
function identityOf({ name, isNamed }: KeyHolder, fingerprint: string): Maker["identity"] {
  if (name === null) return null;
  return isNamed ? ["key", name] : ["unnamed key", fingerprint];
}

/** Identifies callers by this server's keys, and tells other servers and handlers which keys it accepts. */
export async function keyIdentifier(engine: Engine, { holders, callerOf }: Keyring): Promise<Identify> {
  const secret = await engine.secret();
  // Tokens contain the fingerprint, so it must not let anyone test guesses at the key.
  const fingerprintOf = ({ digest }: KeyHolder): string =>
    keyedHash(secret, "API key", digest).toString("base64url");
  const keys: SharedKeys = Object.fromEntries(
    holders.map((holder) => [
      fingerprintOf(holder),
      { name: holder.name, role: holder.role, namespaces: holder.namespaces },
    ]),
  );
  await engine.operations.shareKeys(keys);

  const byKey: Identify = async (request) => {
    const holder = callerOf(request.headers.get("authorization"));
    if (!holder) throw notSignedIn(request);
    return {
      ...roleAccess(holder),
      signToken(asked, namespace) {
        const fingerprint = fingerprintOf(holder);
        const maker = { name: holder.name, identity: identityOf(holder, fingerprint) };
        return issueToken(engine, asked, { ...maker, key: { fingerprint, namespace } });
      },
    };
  };
  return identifier(engine, byKey, keys);
}
