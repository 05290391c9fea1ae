import type { AccessToken, AccessTokenRequest } from "../../../sdk/client/access-token.js";
import { MillraceError } from "../../../sdk/client/errors.js";
import { nameFault } from "../../../sdk/format/id.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { Engine } from "../../engine/create-engine.js";

// Tells our tokens from keys, and from an application's own JWTs.
const PREFIX = "mrt_";
const ALGORITHM = "HS256";
const DEFAULT_SECONDS = 15 * 60;
const MAX_SECONDS = 24 * 60 * 60;

/** What a token says. Anyone can read it; only the signature is secret. */
export type Grant = {
  readonly sub: string;
  readonly exp: number;
  readonly executionId?: string;
  readonly workflowId?: string;
  readonly namespace?: string;
  readonly signals: readonly string[];
  readonly outputs: boolean;
  readonly stacks: boolean;
};

export function isToken(credential: string): boolean {
  return credential.startsWith(PREFIX);
}

function grantOf(request: AccessTokenRequest): Grant {
  const {
    executionId,
    workflowId,
    subject = crypto.randomUUID(),
    expiresInSeconds = DEFAULT_SECONDS,
  } = request;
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
  for (const [path, name] of Object.entries({ subject, namespace })) {
    const fault = nameFault(name);
    if (fault) throw refuse(path, fault);
  }
  return {
    ...(workflowId === undefined ? { executionId } : { workflowId, namespace }),
    sub: subject,
    exp: Math.ceil(Date.now() / 1000 + expiresInSeconds),
    signals: request.signals ?? [],
    outputs: request.outputs ?? false,
    stacks: request.stacks ?? false,
  };
}

/** Makes a short-lived token that a browser can hold. Every server on the engine's database takes it. */
export async function createAccessToken(engine: Engine, request: AccessTokenRequest): Promise<AccessToken> {
  const grant = grantOf(request);
  const { SignJWT } = await import("jose");
  const signed = await new SignJWT(grant).setProtectedHeader({ alg: ALGORITHM }).sign(await engine.secret());
  return { token: PREFIX + signed, expiresAt: new Date(grant.exp * 1000).toISOString() };
}

export async function readToken(engine: Engine, token: string): Promise<Grant> {
  const [{ jwtVerify, errors }, secret] = await Promise.all([import("jose"), engine.secret()]);
  try {
    return (await jwtVerify<Grant>(token.slice(PREFIX.length), secret, { algorithms: [ALGORITHM] })).payload;
  } catch (error) {
    const fault = error instanceof errors.JWTExpired ? "has expired" : "is not valid";
    throw new MillraceError("UNAUTHENTICATED", `The access token ${fault}.`);
  }
}
