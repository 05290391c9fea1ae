/**
 * Runs this engine's sends to one execution one at a time, since concurrent sends conflict and must be retried.
 * That is only for speed: `sendToInbox` decides who wins.
 */
export class SignalTurns {
  /** By execution id, the last sender in line. */
  readonly #last = new Map<string, Promise<unknown>>();

  /** Calls `attempt` in its turn, until it returns a result. */
  async take<Result>(executionId: string, attempt: () => Promise<Result | undefined>): Promise<Result> {
    const repeat = async (): Promise<Result> => {
      for (;;) {
        const result = await attempt();
        if (result !== undefined) return result;
      }
    };
    const turn = (this.#last.get(executionId) ?? Promise.resolve()).then(repeat, repeat);
    this.#last.set(executionId, turn);
    try {
      return await turn;
    } finally {
      if (this.#last.get(executionId) === turn) this.#last.delete(executionId);
    }
  }
}
