import type { StartRequest } from "../../sdk/model/backend.js";
import type { Operations } from "../engine/operations.js";
import type { Logger } from "../nodes/behaviour.js";
import type { Access } from "./access.js";
import type { Budget } from "./budget.js";

/** A subscription or long poll. It ends early if the caller disconnects, its rights expire or the server closes. */
export interface LongRequest {
  /** Its reason is a `MillraceError` if the caller should receive an error. */
  readonly signal: AbortSignal;
  interrupt(): void;
  release(): void;
}

/** The context that the resolvers of one operation share. */
export interface Context {
  readonly operations: Operations;
  readonly access: Access;
  readonly budget: Budget;
  readonly logger: Logger;
  /** From the request's headers. */
  readonly trace?: Pick<StartRequest, "traceparent" | "tracestate">;
  openLongRequest(): LongRequest;
  /** The random key that all servers on the database share. */
  secret(): Promise<Uint8Array>;
}
