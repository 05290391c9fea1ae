import { ACTIONS, type Access, type Permission, ROLES } from "../../graphql/access.js";
import type { Caller } from "../options.js";

export function roleAllows(
  { role, namespaces }: Pick<Caller, "role" | "namespaces">,
  { action, namespace }: Permission,
): boolean {
  if (ROLES.indexOf(role) < ROLES.indexOf(ACTIONS[action].minimumRole)) return false;
  if (!namespaces) return true;
  // The limits apply to all namespaces, so a confined caller may not set them. A list that names no namespace is
  // confined when it is read.
  return namespace === undefined ? action !== "setLimits" : namespaces.includes(namespace);
}

/** The rights that a caller's role and namespaces allow. */
export function roleAccess(caller: Caller): Access {
  const allows = (permission: Permission): boolean => roleAllows(caller, permission);
  // Only `undefined` means the default, which shows them. A value such as null from a database hides them.
  const { outputs = true, stacks = true } = caller;
  return {
    viewer: {
      name: caller.name ?? null,
      role: caller.role,
      namespaces: caller.namespaces ?? null,
      outputs: outputs === true,
      stacks: stacks === true,
      expiresAt: caller.expiresAt?.toISOString() ?? null,
    },
    hidesRows: false,
    allows,
    allowsOrThrows: allows,
  };
}
