import { nameFault } from "../../../sdk/format/id.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { AccessToken, AccessTokenRequest } from "../../../sdk/model/access-token.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Engine } from "../../engine/create-engine.js";
import type { IssuedToken } from "../../graphql/access.js";

// Distinguishes access tokens from API keys, and from an application's own JWTs.
const PREFIX = "mrt_";
const ALGORITHM = "HS256";
const DEFAULT_SECONDS = 15 * 60;
const MAX_SECONDS = 24 * 60 * 60;

/** The claims in a token. They are signed but not encrypted, so anyone can read them. */
export type Grant = {
  /** The holder's name, as it is shown. Other callers may have the same name. */
  readonly sub: string;
  /** The holder's identity, which is the same only for tokens with the same maker and subject. */
  readonly holder: string;
  /** The API key that made it, which must still be allowed to make tokens in that namespace. */
  readonly key?: { readonly fingerprint: string; readonly namespace: string };
  readonly exp: number;
  readonly executionId?: string;
  readonly workflowId?: string;
  readonly namespace?: string;
  readonly signals: readonly string[];
  readonly cancel?: true;
  readonly outputs: boolean;
  readonly stacks: boolean;
};

/** The creator of a token. */
export interface Maker {
  readonly name: string | null;
  /** The kind of maker and its name within that kind, or null for code in the process. */
  readonly identity: readonly (string | null)[] | null;
  readonly key?: Grant["key"];
  /** When the maker's own rights end. */
  readonly expiresAt?: string | null;
}

export function isToken(credential: string): boolean {
  return credential.startsWith(PREFIX);
}

function grantOf(request: AccessTokenRequest, maker: Maker, now: number): Grant {
  const { executionId, workflowId, expiresInSeconds = DEFAULT_SECONDS } = request;
  const subject = request.subject ?? crypto.randomUUID();
  const name = maker.name === null ? subject : `${subject} via ${maker.name}`;
  const refuse = (path: string, message: string): MillraceError =>
    new MillraceError("BAD_INPUT", `An access token's ${path} ${message}.`, {
      problems: [{ path, message }],
    });
  if ((executionId === undefined) === (workflowId === undefined)) {
    throw refuse("executionId", "or its workflowId must be given, and not both");
  }
  if (!(expiresInSeconds >= 1 && expiresInSeconds <= MAX_SECONDS)) {
    throw refuse("expiresInSeconds", `must be from 1 to ${MAX_SECONDS}`);
  }
  const namespace = request.namespace ?? DEFAULT_NAMESPACE;
  const subjectFault = nameFault(subject) ?? nameFault(name);
  if (subjectFault) throw refuse("subject", subjectFault);
  const namespaceFault = nameFault(namespace);
  if (namespaceFault) throw refuse("namespace", namespaceFault);
  // A page whose token for an execution was renewed must still be able to repeat a signal's idempotency key.
  const isAnonymous = executionId !== undefined && request.subject === undefined;
  const latestExpiry = maker.expiresAt
    ? Math.floor(Date.parse(maker.expiresAt) / 1000)
    : Number.POSITIVE_INFINITY;
  return {
    ...(workflowId === undefined ? { executionId } : { workflowId, namespace }),
    sub: name,
    holder: JSON.stringify(["token", maker.identity, isAnonymous ? null : subject]),
    key: maker.key,
    exp: Math.min(Math.ceil(now / 1000 + expiresInSeconds), latestExpiry),
    signals: request.signals ?? [],
    cancel: request.cancel === true || undefined,
    outputs: request.outputs ?? false,
    stacks: request.stacks ?? false,
  };
}

/** Creates a short-lived token that is safe to give to a browser. Every server on the engine's database accepts it. */
export async function createAccessToken(engine: Engine, request: AccessTokenRequest): Promise<AccessToken> {
  const { token, expiresAt } = await issueToken(engine, request, { name: null, identity: null });
  return { token, expiresAt };
}

export async function issueToken(
  engine: Engine,
  request: AccessTokenRequest,
  maker: Maker,
): Promise<IssuedToken> {
  const grant = grantOf(request, maker, engine.realTime());
  const { SignJWT } = await import("jose");
  const signed = await new SignJWT(grant).setProtectedHeader({ alg: ALGORITHM }).sign(await engine.secret());
  return { token: PREFIX + signed, expiresAt: new Date(grant.exp * 1000).toISOString(), name: grant.sub };
}

export async function readToken(engine: Engine, token: string): Promise<Grant> {
  const [{ jwtVerify, errors }, secret] = await Promise.all([import("jose"), engine.secret()]);
  try {
    const { payload } = await jwtVerify<Grant>(token.slice(PREFIX.length), secret, {
      algorithms: [ALGORITHM],
      currentDate: new Date(engine.realTime()),
      // A token from release 0.1.0 has none, so neither its holder nor the key that made it can be checked.
      requiredClaims: ["holder"],
    });
    return payload;
  } catch (error) {
    const fault = error instanceof errors.JWTExpired ? "has expired" : "is not valid";
    throw new MillraceError("UNAUTHENTICATED", `The access token ${fault}.`);
  }
}
