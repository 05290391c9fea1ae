import { setTimeout as sleep } from "node:timers/promises";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { Payload } from "../../payloads/payload.js";
import { isOutage } from "../../store/database-error.js";
import type { EndingClaim } from "../../store/endings.js";
import type { ExecutionDetail } from "../../store/executions.js";
import type { LargeReads } from "../base/large-reads.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import type { ActionCalls } from "./action-calls.js";
import type { ActionCode } from "./action-code.js";

const RETRY_MS = 250;

export interface EndingDeps
  extends Pick<Services, "db" | "clock" | "reads" | "settings" | "telemetry" | "transactions" | "wakeups"> {
  readonly catalog: Catalog;
}

/** An ended execution that this server has claimed, as its undo and its `onEnd` see it. */
export interface Ending {
  readonly claim: EndingClaim;
  readonly execution: ExecutionDetail;
  readonly workflow: CompiledWorkflow;
  readonly code: ActionCode;
  readonly calls: ActionCalls;
  /** Bounds the size of the messages that all endings have in memory. */
  readonly messages: LargeReads;
  /** Set if it has crashed too many servers. Whatever would run next fails with this instead. */
  readonly crashLoop: Omit<StoredFailure, "nodeId"> | undefined;
  /** The execution's. */
  input(): Promise<Payload>;
}

/** Repeats the write of an attempt's outcome through an outage, so that the attempt is not repeated. */
export async function persistently<Result>({ calls }: Ending, write: () => Promise<Result>): Promise<Result> {
  for (;;) {
    try {
      return await write();
    } catch (error) {
      if (!isOutage(error) || calls.isHalted) throw error;
      await sleep(RETRY_MS);
    }
  }
}
