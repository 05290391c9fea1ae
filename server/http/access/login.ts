import { isDeepStrictEqual } from "node:util";
import { MillraceError } from "../../../sdk/model/errors.js";
import { type Access, type Permission, ROLES, type Viewer } from "../../graphql/access.js";
import { describeFault } from "../../graphql/fault.js";
import type { Caller, HandlerOptions } from "../options.js";
import { expired, type Identify, identifier, notSignedIn } from "./identify.js";
import { roleAccess, roleAllows } from "./roles.js";
import { issueToken } from "./tokens.js";

/** A `MillraceError` is the application's own refusal. Any other error is logged, and hidden from the client. */
async function invoke<Result>(name: string, callback: () => Result | Promise<Result>): Promise<Result> {
  try {
    return await callback();
  } catch (cause) {
    throw cause instanceof MillraceError ? cause : new Error(`${name} threw an error`, { cause });
  }
}

function callerFault({ name, role, namespaces }: Caller): string | undefined {
  if (!ROLES.includes(role)) return `whose role is not one of ${ROLES.join(", ")}`;
  if (typeof (name ?? "") !== "string") return "whose name is not a string";
  return Array.isArray(namespaces ?? []) ? undefined : "whose namespaces are not an array";
}

function haveSameRights(before: Viewer, after: Viewer): boolean {
  return isDeepStrictEqual({ ...before, expiresAt: null }, { ...after, expiresAt: null });
}

/** Identifies callers with the application's `authenticate` and `authorize`. */
export function loginIdentifier<Known extends Caller>(options: HandlerOptions<Known>): Identify {
  const { engine, authenticate, authorize } = options;

  async function callerOf(...[request, raw]: Parameters<Identify>): Promise<Known> {
    const caller = await invoke("authenticate", () => authenticate(request, raw));
    if (!caller) throw notSignedIn(request);
    const fault = callerFault(caller);
    if (fault) {
      engine.logger.error({}, `authenticate returned a caller ${fault}, so the request is refused`);
      throw notSignedIn(request);
    }
    if (caller.expiresAt && caller.expiresAt.getTime() <= engine.realTime()) throw expired();
    return caller;
  }

  return identifier(engine, async (request, raw) => {
    let caller = await callerOf(request, raw);
    const byRole = roleAccess(caller);
    const { name, expiresAt } = byRole.viewer;
    const identity = ["login", name];
    const access: Access = {
      ...byRole,
      async reauthenticate() {
        const latest = await callerOf(request, raw);
        if (!haveSameRights(byRole.viewer, roleAccess(latest).viewer))
          throw new MillraceError("UNAUTHENTICATED", "Your access has changed. Send the request again.");
        caller = latest;
      },
      signToken: (asked) => issueToken(engine, asked, { name, identity, expiresAt }),
    };
    if (!authorize) return access;

    // Once for each operation, since `authorize` may fail for every row of a long list.
    let hasLogged = false;
    const log = (fields: object, message: string): void => {
      if (!hasLogged) engine.logger.error(fields, message);
      hasLogged = true;
    };
    const allowsOrThrows = async (permission: Permission): Promise<boolean> => {
      if (!roleAllows(caller, permission)) return false;
      const verdict: unknown = await invoke("authorize", () => authorize({ ...permission, caller }));
      if (verdict && verdict !== true) {
        const fields = { action: permission.action, returned: typeof verdict };
        log(fields, "authorize must return true or false, so access is denied");
      }
      return verdict === true;
    };
    return {
      ...access,
      hidesRows: true,
      // Without a name, it is unknown whether an earlier start with the same key came from this caller.
      idempotencyScope: access.viewer.name === null ? JSON.stringify(identity) : undefined,
      allowsOrThrows,
      allows: (permission) =>
        allowsOrThrows(permission).catch((error: unknown) => {
          const fields = { action: permission.action, fault: describeFault(error) };
          log(fields, "authorize threw an error, so access is denied");
          return false;
        }),
    };
  });
}
