import type { IncomingMessage } from "node:http";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Engine } from "../../engine/create-engine.js";
import type { SharedKeys } from "../../engine/operations.js";
import type { Access } from "../../graphql/access.js";
import { grantAccess } from "./grants.js";
import { bearerOf } from "./keys.js";
import { isToken, readToken } from "./tokens.js";

/** Returns the rights of whoever sent a request, or throws `UNAUTHENTICATED`. */
export type Identify = (request: Request, raw?: IncomingMessage) => Promise<Access>;

/** Handles access tokens, and passes every other request to `otherwise`. `ownKeys` are this server's API keys. */
export function identifier(engine: Engine, otherwise: Identify, ownKeys: SharedKeys = {}): Identify {
  return async (request, raw) => {
    const credential = bearerOf(request.headers.get("authorization"));
    if (!credential || !isToken(credential)) return otherwise(request, raw);
    return grantAccess(await readToken(engine, credential), engine.operations, ownKeys);
  };
}

export function notSignedIn({ headers }: Request): MillraceError {
  const fault = bearerOf(headers.get("authorization"))
    ? "The credential that you sent is not known here"
    : "You are not signed in";
  return new MillraceError("UNAUTHENTICATED", `${fault}. Keys and tokens go in "Authorization: Bearer ...".`);
}

export function expired(): MillraceError {
  return new MillraceError("UNAUTHENTICATED", "Your access has expired.");
}
