import type { IncomingMessage } from "node:http";
import { MillraceError } from "../../../sdk/client/errors.js";
import type { Access } from "../../graphql/access.js";
import type { Caller, HandlerOptions } from "../options.js";
import { grantAccess } from "./grants.js";
import { bearerOf } from "./keys.js";
import { callerAccess } from "./roles.js";
import { isToken, readToken } from "./tokens.js";

/** Gives the rights of whoever sent a request, or throws `UNAUTHENTICATED`. */
export type Identify = (request: Request, raw?: IncomingMessage) => Promise<Access>;

export function identifier<Known extends Caller>({
  engine,
  authenticate,
  authorize,
}: HandlerOptions<Known>): Identify {
  return async (request, raw) => {
    const credential = bearerOf(request.headers.get("authorization"));
    if (credential && isToken(credential))
      return grantAccess(await readToken(engine, credential), engine.operations);
    const caller = await authenticate(request, raw);
    if (!caller) {
      const fault = credential ? "The credential that you sent is not known here" : "You are not signed in";
      throw new MillraceError(
        "UNAUTHENTICATED",
        `${fault}. Keys and tokens go in "Authorization: Bearer ...".`,
      );
    }
    if (caller.expiresAt && caller.expiresAt.getTime() <= Date.now()) throw expired();
    return callerAccess(caller, authorize);
  };
}

export function expired(): MillraceError {
  return new MillraceError("UNAUTHENTICATED", "Your access has expired.");
}
