import type { JsonObject } from "../format/json.js";
import { quote } from "../format/problem.js";
import type { CancelOptions } from "./backend.js";
import { checkOptions, type OptionType } from "./checked-options.js";
import { type ErrorCode, MillraceError } from "./errors.js";
import type { DateTime } from "./execution.js";
import type { ExecutionFilter } from "./filters.js";
import type { Page, PageRequest } from "./paging.js";

export interface BulkOptions {
  /** Only count the executions. */
  readonly dryRun?: boolean;
  /** At most this many executions a second. There is no limit by default. */
  readonly perSecond?: number;
}

/** What each bulk command takes besides `BulkOptions`. */
export interface BulkCommandOptions {
  retryAll: Record<never, never>;
  resumeAll: { readonly onStartedVersion?: boolean };
  cancelAll: CancelOptions;
  upgradeAll: { readonly from?: string };
  erase: {
    /** Cancel what is unfinished, and wait for its undo. Without this, such a tree is refused. */
    readonly cancel?: boolean;
  };
}

export type BulkCommand = keyof BulkCommandOptions;

const COMMON = { dryRun: "boolean", perSecond: "number" } as const;

export const BULK_OPTIONS: {
  readonly [Command in BulkCommand]: Record<
    keyof (BulkOptions & BulkCommandOptions[Command]),
    Exclude<OptionType, "other">
  >;
} = {
  retryAll: COMMON,
  resumeAll: { ...COMMON, onStartedVersion: "boolean" },
  cancelAll: { ...COMMON, undo: "boolean" },
  upgradeAll: { ...COMMON, from: "string" },
  erase: { ...COMMON, cancel: "boolean" },
};

export function checkBulkOptions(command: BulkCommand, options: BulkOptions): void {
  checkOptions(command, options, BULK_OPTIONS[command]);
  const { perSecond = 1 } = options;
  if (!(perSecond >= 0.001 && Number.isFinite(perSecond)))
    throw new MillraceError("BAD_INPUT", "perSecond must be at least 0.001.");
}

/** A command for all the executions that matched a filter when it was sent. */
export interface BulkOperation {
  readonly id: string;
  readonly command: BulkCommand;
  /** A dry run is not stored. */
  readonly status: "DRY_RUN" | "RUNNING" | "DONE" | "STOPPED";
  /** The values of `key`, `tags` and `error` are not stored, and show as `*`. */
  readonly filter: JsonObject;
  /** Those of its executions. */
  readonly namespaces: readonly string[];
  readonly perSecond: number | null;
  readonly total: number;
  readonly done: number;
  /** Those that no longer needed it, such as one that had been continued. */
  readonly skipped: number;
  readonly refused: number;
  readonly by: string | null;
  readonly createdAt: DateTime;
  readonly endedAt: DateTime | null;
}

export interface BulkRefusal {
  readonly executionId: string;
  readonly code: ErrorCode;
  readonly message: string;
}

/** Each resolves once the operation is stored. It then runs on the servers. */
export type BulkCommands = {
  [Command in BulkCommand]: (
    filter: ExecutionFilter,
    options?: BulkOptions & BulkCommandOptions[Command],
  ) => Promise<BulkOperation>;
};

export interface BulkBackend extends BulkCommands {
  bulkOperation(id: string): Promise<BulkOperation | null>;
  /** Newest first. */
  bulkOperations(page?: PageRequest): Promise<Page<BulkOperation>>;
  bulkRefusals(id: string, page?: PageRequest): Promise<Page<BulkRefusal>>;
  /** What it has done stays done. */
  stopBulkOperation(id: string): Promise<BulkOperation>;
}

/** The bulk commands, the same on an engine and on a client. */
export interface Bulk extends BulkBackend {
  /** Resolves once it is done or stopped. */
  awaitBulkOperation(id: string, options?: AwaitBulkOptions): Promise<BulkOperation>;
}

export interface AwaitBulkOptions {
  /** Called with its state now, and several times a second until it has ended. */
  readonly onProgress?: (operation: BulkOperation) => void;
  readonly abortSignal?: AbortSignal;
}

const POLL_MS = 200;

export function unknownBulkOperation(id: string): MillraceError {
  return new MillraceError("NOT_FOUND", `There is no bulk operation ${quote(id)}.`);
}

export async function awaitBulkOperation(
  backend: Pick<BulkBackend, "bulkOperation">,
  id: string,
  { onProgress, abortSignal }: AwaitBulkOptions = {},
): Promise<BulkOperation> {
  for (;;) {
    abortSignal?.throwIfAborted();
    const operation = await backend.bulkOperation(id);
    if (!operation) throw unknownBulkOperation(id);
    onProgress?.(operation);
    if (operation.status !== "RUNNING") return operation;
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}
