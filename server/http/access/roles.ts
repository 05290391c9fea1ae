import { type Access, type Action, type Permission, ROLES, type Role } from "../../graphql/access.js";
import type { Caller, HandlerOptions } from "../options.js";

const LEAST_ROLE: Record<Action, Role> = {
  read: "VIEWER",
  list: "VIEWER",
  readWorkflow: "VIEWER",
  readLimits: "VIEWER",
  start: "OPERATOR",
  signal: "OPERATOR",
  restart: "OPERATOR",
  retryNode: "OPERATOR",
  resume: "OPERATOR",
  cancel: "OPERATOR",
  createAccessToken: "OPERATOR",
  deploy: "ADMIN",
  setLimits: "ADMIN",
};

function roleAllows({ role, namespaces }: Caller, { action, namespace }: Permission): boolean {
  if (ROLES.indexOf(role) < ROLES.indexOf(LEAST_ROLE[action])) return false;
  if (!namespaces) return true;
  // The limits hold for every namespace. A list that names none is confined when it is read.
  return namespace === undefined ? action !== "setLimits" : namespaces.includes(namespace);
}

export function callerAccess<Known extends Caller>(
  caller: Known,
  authorize: HandlerOptions<Known>["authorize"],
): Access {
  return {
    viewer: {
      name: caller.name,
      role: caller.role,
      namespaces: caller.namespaces ?? null,
      outputs: caller.outputs ?? true,
      stacks: caller.stacks ?? true,
      expiresAt: caller.expiresAt?.toISOString() ?? null,
    },
    allows: (permission) =>
      roleAllows(caller, permission) && (!authorize || authorize({ ...permission, caller })),
  };
}
