import type { Operations } from "../engine/operations.js";
import type { Logger } from "../nodes/behaviour.js";
import type { Access } from "./access.js";
import type { Budget } from "./budget.js";

/** A wait that ends early when the caller leaves, the caller's rights expire or the server closes. */
export interface LongRequest {
  /** Its reason is a `MillraceError` when there is something to tell the caller. */
  readonly signal: AbortSignal;
  interrupt(): void;
  release(): void;
}

/** What the resolvers of one operation work with. */
export interface Context {
  readonly operations: Operations;
  readonly access: Access;
  readonly budget: Budget;
  readonly logger: Logger;
  openLongRequest(): LongRequest;
  /** The random key that all servers on the database share. */
  secret(): Promise<Uint8Array>;
}
