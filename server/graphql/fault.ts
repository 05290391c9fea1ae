interface Fault {
  readonly name: string;
  readonly code?: unknown;
  readonly frames?: readonly string[];
  readonly cause?: Fault;
}

/** Returns the parts of an unexpected error that are safe to log. Its message may contain SQL values or a password. */
export function describeFault(error: unknown, depth = 0): Fault {
  if (!(error instanceof Error)) return { name: typeof error };
  const trace = error.stack?.replace(error.message, "") ?? "";
  return {
    name: error.name,
    code: "code" in error ? error.code : undefined,
    frames: trace.match(/(?<=^ +at ).+/gm) ?? [],
    cause: error.cause === undefined || depth === 3 ? undefined : describeFault(error.cause, depth + 1),
  };
}
