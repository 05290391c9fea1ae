interface Fault {
  readonly name: string;
  readonly code?: unknown;
  readonly frames?: readonly string[];
  readonly cause?: Fault;
}

/** What may be logged of an unexpected error. Its message may quote a statement's values or a password. */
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
