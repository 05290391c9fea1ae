import { useCallback, useMemo } from "react";
import {
  ExecutionError,
  type ExecutionHandle,
  type ExecutionState,
  MillraceError,
  type ProgressEvent,
  type TreeEvent,
  type WorkflowTypes,
} from "../client/index.js";
import type { SignalReceipt } from "../model/execution.js";
import type { EventOf, OptionsParameter, SignalName, SignalOptions } from "../model/typed.js";
import { type ExecutionSource, followExecution } from "./follow-execution.js";
import { useEvents, useProgress } from "./use-events.js";
import { type Opener, useLatest } from "./use-latest.js";

export interface UseExecutionOptions<Types extends WorkflowTypes, Descendants extends boolean = false> {
  /** Whether to follow the execution that continues this one, as after a retry or resume. The default is true. */
  readonly follow?: boolean;
  /** Whether `waits`, `progress` and `onEvent` cover its children, and theirs, too. */
  readonly descendants?: Descendants;
  /** Whether to collect `progress`, for which all the execution's events are transferred. */
  readonly progress?: boolean;
  /** Called once for each event of the execution that is shown, from its first. */
  readonly onEvent?: (event: EventOf<Types, NoInfer<Descendants>>) => void;
}

export interface LiveExecution<Types extends WorkflowTypes, Descendants extends boolean = false> {
  /** Undefined until the server has answered. */
  readonly execution: ExecutionState<Types, Descendants> | undefined;
  /** Set in the same render as `SUCCESS`, when there is exactly one. */
  readonly result: Types["result"] | undefined;
  /** With the option `progress`: what its steps have reported, in order, except in attempts that failed or were made again. */
  readonly progress: readonly ProgressEvent<Types>[];
  /** The error that prevents watching the execution. The execution's own failure is in `execution.error`. */
  readonly error: Error | undefined;
  /** The handle of the execution that is shown. */
  readonly handle: ExecutionHandle<Types> | undefined;
  /** Sends a signal to the wait that is shown, if any, so that a stale click cannot approve a later message. */
  readonly signal: <Name extends SignalName<Types>>(
    name: Name,
    ...options: OptionsParameter<SignalOptions<Types, Name>>
  ) => Promise<SignalReceipt>;
}

/** An execution, kept current while the component is shown. Without an id it does nothing. */
export function useExecution<
  Types extends WorkflowTypes = WorkflowTypes,
  Descendants extends boolean = false,
>(
  source: ExecutionSource<Types>,
  executionId: string | null | undefined,
  options: UseExecutionOptions<NoInfer<Types>, Descendants> = {},
): LiveExecution<Types, Descendants> {
  const { follow = true, descendants = false as Descendants, onEvent } = options;
  const open = useMemo(():
    | Opener<Pick<LiveExecution<Types, Descendants>, "execution" | "result">>
    | undefined => {
    if (!executionId) return undefined;
    return async function* (abortSignal) {
      for await (const execution of followExecution(source, executionId, {
        follow,
        descendants,
        abortSignal,
      })) {
        // The result of one that has continued as new is its last successor's, which may never come.
        const succeeded = execution.status === "SUCCESS" && execution.continuedAsId === null;
        yield {
          execution,
          result: succeeded ? await onlyResult(source.get(execution.id), abortSignal) : undefined,
        };
      }
    };
  }, [source, executionId, follow, descendants]);
  const { value, error } = useLatest(open);

  const shownId = value?.execution?.id ?? executionId;
  const handle = useMemo(() => (shownId ? source.get(shownId) : undefined), [source, shownId]);
  const untyped = handle as unknown as ExecutionHandle | undefined;
  const eventsError = useEvents(untyped, descendants, onEvent as ((event: TreeEvent) => void) | undefined);
  const reported = useProgress(options.progress ? untyped : undefined, descendants);

  const waits = value?.execution?.waits;
  const signal = useCallback<LiveExecution<WorkflowTypes>["signal"]>(
    async (name, options = {}) => {
      if (!untyped)
        throw new MillraceError("BAD_INPUT", "There is no execution to signal: its id is not set.");
      const shown = waits?.filter(
        (wait) => wait.names.includes(name) && wait.nodeId === (options.nodeId ?? wait.nodeId),
      );
      // If several nodes or children are waiting, the server requires the caller to name one.
      const places = new Set(shown?.map(({ executionId, nodeId }) => `${executionId} ${nodeId}`));
      const oldest = places.size === 1 ? shown?.[0] : undefined;
      return untyped.signal(name, {
        ...options,
        waitId: options.waitId ?? oldest?.id,
      });
    },
    [untyped, waits],
  ) as LiveExecution<Types>["signal"];

  return {
    execution: value?.execution,
    result: value?.result,
    progress: reported.progress as LiveExecution<Types>["progress"],
    error: error ?? eventsError ?? reported.error,
    handle,
    signal,
  };
}

async function onlyResult<Types extends WorkflowTypes>(
  handle: ExecutionHandle<Types>,
  abortSignal: AbortSignal,
): Promise<Types["result"] | undefined> {
  try {
    return await handle.result({ abortSignal });
  } catch (error) {
    if (error instanceof ExecutionError) return undefined;
    throw error;
  }
}
