import type { Caller } from "millrace/server";

// Stands in for the login that the application already has.

export interface User extends Caller {
  readonly name: string;
  readonly department: "customer" | "support";
}

const sessions = new Map<string, User>();

/** Gives the cookie of a new session. */
export function signIn(name: string, department: User["department"]): string {
  const session = crypto.randomUUID();
  const staff = department === "support";
  sessions.set(session, { name, department, role: "OPERATOR", outputs: staff, stacks: staff });
  return `session=${session}`;
}

export function userOf(cookies: string | null): User | undefined {
  return sessions.get(cookies?.match(/(?:^|; )session=([^;]+)/)?.[1] ?? "");
}
