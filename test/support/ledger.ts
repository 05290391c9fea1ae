let count = 0;

/** A workflow id that no other test on a shared engine has. */
export const unique = (name: string) => `${name}-${++count}`;

/** Steps that record their work and its undo, as "pick 2" and "undo pick 2" for the payload 2. */
export function ledger() {
  const log: string[] = [];
  /** The lines that throw in place of being recorded. */
  const failing = new Set<string>();
  /** The idempotency keys of the work that has not been undone. */
  const standing = new Set<string>();
  function record(name: string, payload: unknown) {
    const line = typeof payload === "number" ? `${name} ${payload}` : name;
    if (failing.has(line)) throw new Error(`${line} failed`);
    log.push(line);
  }
  return {
    log,
    failing,
    standing,
    get done() {
      return log.filter((line) => !line.startsWith("undo "));
    },
    get undone() {
      return log.flatMap((line) => /^undo (.*)/.exec(line)?.[1] ?? []);
    },
    /** The function and options of a step. */
    step: (name: string) =>
      [
        (payload: unknown, ctx: { idempotencyKey: string }) => {
          record(name, payload);
          standing.add(ctx.idempotencyKey);
        },
        {
          undo({ input }: { input: unknown }, ctx: { undoes: string }) {
            record(`undo ${name}`, input);
            standing.delete(ctx.undoes);
          },
        },
      ] as const,
  };
}
