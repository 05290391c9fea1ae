import "./bulk.css";
import type { BulkCommand, ExecutionFilter } from "millrace/client";
import { type ReactNode, useState } from "react";
import { type Command, CommandButtons } from "../app/command-button.js";
import { useKept } from "../app/kept.js";
import { ReadOnlyNote } from "../app/read-only-note.js";
import { links } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { useMayOperate } from "../app/viewer.js";
import { filterNow, type ListFilter } from "../executions/list-filter.js";
import { Checkbox } from "../ui/checkbox.js";
import { ErrorNotice } from "../ui/notice.js";
import { countOf, formatCount } from "../ui/numbers.js";
import { BULK_KINDS } from "./bulk-kinds.js";

const RATES = [1, 5, 20, 100];

/** What each command acts on, and what it does. */
const EFFECTS = {
  retryAll: "have failed or timed out, and were not continued. Each goes on from the node that failed.",
  resumeAll: "were aborted, and await a resume. Each goes on from what it recorded.",
  cancelAll: "are unfinished. Each stops with its children, and its steps that have an undo are undone.",
  upgradeAll: "are live, and not on the current graph of their revision. New nodes behind them do not run.",
} satisfies Partial<Record<BulkCommand, string>>;

interface BulkCommandsProps {
  filter: ListFilter;
  /** If there are any, the commands act on these and not on the filter. */
  selected: readonly string[];
  clearSelection: () => void;
}

/** Counts what the command would act on. The filter that it returns leaves out executions created since. */
async function count(
  name: BulkCommand,
  filter: ExecutionFilter,
): Promise<{ total: number; filter: ExecutionFilter }> {
  const { total, createdAt } = await client[name](filter, { dryRun: true });
  const createdBefore =
    filter.createdBefore && new Date(filter.createdBefore) < new Date(createdAt)
      ? filter.createdBefore
      : createdAt;
  return { total, filter: { ...filter, createdBefore } };
}

function useBulkCommand(
  name: keyof typeof EFFECTS,
  { filter, selected, clearSelection }: BulkCommandsProps,
): Command {
  const { verb, icon, participle } = BULK_KINDS[name];
  const [asked, setAsked] = useState<{ filter: ExecutionFilter; at: number }>();
  const [perSecond, setPerSecond] = useKept(["bulk rate"], 0);
  const [onStartedVersion, setOnStartedVersion] = useState(false);
  const { value: counted, error } = useRead(
    ["bulk count", name, asked],
    () => count(name, asked?.filter ?? {}),
    {
      isOff: !asked,
      isFinal: () => true,
    },
  );
  const hasSelection = selected.length > 0;
  return {
    label: `${verb} ${hasSelection ? "selected" : "all"}`,
    id: name,
    icon,
    onAsk: () =>
      setAsked({ filter: hasSelection ? { ids: selected } : filterNow(filter), at: performance.now() }),
    isUnready: !counted?.total,
    warning: `This applies to those ${hasSelection ? "of the selected executions" : "on every page of this list"} that ${EFFECTS[name]}`,
    async send() {
      if (!counted) throw new Error("The executions have not been counted.");
      const options = { perSecond: perSecond || undefined, ...(onStartedVersion && { onStartedVersion }) };
      const { id, total } = await client[name](counted.filter, options);
      clearSelection();
      // As after a try whose answer was lost.
      if (total === 0) {
        return {
          text: `None was left. An earlier operation may have ${participle} them.`,
          next: links.bulkOperations(),
        };
      }
      return {
        text: `The server has begun to ${verb.toLowerCase()} ${countOf(total, "execution")}.`,
        next: links.bulkOperation(id),
      };
    },
    fields: asked && (
      <>
        <p role="status">
          <strong>
            {counted ? `${countOf(counted.total, "execution")} will be ${participle}.` : "Counting…"}
          </strong>
        </p>
        <ErrorNotice error={error} />
        <label className="field">
          <span className="label">Speed</span>
          <select value={perSecond} onChange={({ target }) => setPerSecond(Number(target.value))}>
            <option value={0}>As fast as possible</option>
            {RATES.map((rate) => (
              <option key={rate} value={rate}>
                {rate} a second
              </option>
            ))}
          </select>
        </label>
        {name === "resumeAll" && (
          <Checkbox
            label="On the version that each started with"
            isChecked={onStartedVersion}
            onChange={setOnStartedVersion}
          />
        )}
      </>
    ),
  };
}

export function BulkCommands(props: BulkCommandsProps): ReactNode {
  const { selected, clearSelection } = props;
  const commands = [
    useBulkCommand("retryAll", props),
    useBulkCommand("resumeAll", props),
    useBulkCommand("upgradeAll", props),
    useBulkCommand("cancelAll", props),
  ];
  const hasSelection = selected.length > 0;
  if (!useMayOperate()) return <ReadOnlyNote action="control executions" />;
  return (
    <>
      <div className="bulk-commands">
        <CommandButtons subject={["bulk"]} commands={commands} />
      </div>
      <button
        type="button"
        className="button small quiet selection"
        data-unavailable={!hasSelection}
        onClick={clearSelection}
      >
        Clear {formatCount(selected.length)} selected
      </button>
    </>
  );
}
