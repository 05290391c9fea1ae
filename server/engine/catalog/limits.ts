import { MillraceError } from "../../../sdk/model/errors.js";
import type { Limits } from "../../../sdk/model/limits.js";

export const NO_LIMITS: Limits = {
  maxConcurrent: null,
  maxConcurrentPerWorkflow: null,
  maxConcurrentPerNamespace: null,
  onLimit: "QUEUE",
  queueCapacity: 100_000,
};

type SomeLimits = Partial<Limits> | null;

/** Those of `setLimits` win over those of servers' options. */
export function limitsInForce({
  serverLimits,
  limits,
}: {
  serverLimits: SomeLimits;
  limits: SomeLimits;
}): Limits {
  return { ...NO_LIMITS, ...serverLimits, ...limits };
}

/** For each limit that any of them sets, the strictest. Null sets none. */
export function strictestOf(all: readonly SomeLimits[]): Partial<Limits> {
  const strictest: Record<string, unknown> = {};
  for (const [name, value] of all.flatMap((limits) => Object.entries(limits ?? {}))) {
    const known = strictest[name];
    const isStricter = known === undefined || value === "REJECT" || Number(value) < Number(known);
    if (value !== null && isStricter) strictest[name] = value;
  }
  return strictest;
}

function ruleBrokenBy(name: string, value: unknown): string | undefined {
  if (!Object.hasOwn(NO_LIMITS, name)) return `one of ${Object.keys(NO_LIMITS).join(", ")}`;
  if (name === "onLimit") return value === "QUEUE" || value === "REJECT" ? undefined : "QUEUE or REJECT";
  if (value === null && name !== "queueCapacity") return undefined;
  return Number.isSafeInteger(value) && (value as number) >= 0 ? undefined : "a whole number from 0 up";
}

/** The limits that were given, without those left undefined. */
export function checkLimits(limits: Partial<Limits>): Partial<Limits> {
  const given = Object.entries(limits).filter(([, value]) => value !== undefined);
  const problems = given.flatMap(([path, value]) => {
    const rule = ruleBrokenBy(path, value);
    return rule ? [{ path, message: `The limit ${path} must be ${rule}.` }] : [];
  });
  if (problems.length > 0) {
    throw new MillraceError("BAD_INPUT", problems.map((problem) => problem.message).join(" "), { problems });
  }
  return Object.fromEntries(given);
}
