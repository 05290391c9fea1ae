import { ChevronLeft, ChevronRight, ChevronsRight, type LucideIcon } from "lucide-react";
import type { Page, PageRequest } from "millrace/client";
import { Fragment, type ReactNode } from "react";
import { useKept } from "../app/kept.js";
import { type ReadOptions, useRead } from "../app/use-read.js";
import { formatCount } from "./numbers.js";
import { Loaded } from "./states.js";

interface PagedProps<Item> extends ReadOptions<Page<Item>> {
  /** Names the list, and holds everything that `read` depends on. */
  name: readonly unknown[];
  read: (page: PageRequest, signal: AbortSignal) => Promise<Page<Item>>;
  size: number;
  /** The length of a list whose cursors are its items' numbers, from 1. With it, one can jump to any item. */
  total?: number;
  empty: ReactNode;
  children: (item: Item, cursor: string) => ReactNode;
}

/** In a list that grows only at its end, a page with a next one can no longer change. */
export const isFull = (page: Page<unknown>): boolean => page.hasNextPage;

/** One page of a list at a time. The controls come first, so that they stay in place from page to page. */
export function Paged<Item>(props: PagedProps<Item>): ReactNode {
  const { name, read, size, total, empty, children, ...options } = props;
  // The cursor before each page that led here.
  const [trail, setTrail] = useKept<readonly string[]>(["page", ...name], []);
  const after = trail.at(-1);
  const reading = useRead([...name, after], (signal) => read({ first: size, after }, signal), {
    ...options,
    keepsPrevious: true,
  });
  const jumpTo = (number: number): void => setTrail(number > 1 ? [String(number - 1)] : []);
  const goBack = (): void =>
    total !== undefined && trail.length === 1
      ? jumpTo(Number(after) + 1 - size)
      : setTrail(trail.slice(0, -1));

  return (
    <Loaded reading={reading}>
      {({ edges, hasNextPage }) => {
        const [first, last] = [edges[0]?.cursor, edges.at(-1)?.cursor];
        const goOn = (): void => void (reading.isPrevious || setTrail([...trail, last as string]));
        return (
          <div aria-busy={reading.isPrevious}>
            {(hasNextPage || trail.length > 0) && (
              <div className="pager">
                <span className="page-number">
                  {total === undefined
                    ? `Page ${trail.length + 1}`
                    : `${formatCount(Number(first ?? 0))}–${formatCount(Number(last ?? 0))} of ${formatCount(total)}`}
                </span>
                {total !== undefined && <Jump total={total} onJump={jumpTo} />}
                <Step label="Previous" icon={ChevronLeft} isPossible={trail.length > 0} go={goBack} />
                <Step label="Next" icon={ChevronRight} isPossible={hasNextPage} go={goOn} />
                {total !== undefined && (
                  <Step
                    label="Last"
                    icon={ChevronsRight}
                    isPossible={hasNextPage}
                    go={() => jumpTo(total + 1 - size)}
                  />
                )}
              </div>
            )}
            {edges.length === 0 && <p className="muted">{empty}</p>}
            <ol className="rows">
              {edges.map(({ cursor, node }) => (
                <Fragment key={cursor}>{children(node, cursor)}</Fragment>
              ))}
            </ol>
          </div>
        );
      }}
    </Loaded>
  );
}

interface StepProps {
  label: string;
  icon: LucideIcon;
  isPossible: boolean;
  go: () => void;
}

/** Not `disabled`, which would drop the focus on the last page. */
function Step({ label, icon: Icon, isPossible, go }: StepProps): ReactNode {
  return (
    <button
      type="button"
      className="button small square"
      aria-label={label}
      title={label}
      aria-disabled={!isPossible}
      onClick={() => isPossible && go()}
    >
      <Icon />
    </button>
  );
}

function Jump({ total, onJump }: { total: number; onJump: (number: number) => void }): ReactNode {
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        onJump(Number(new FormData(event.currentTarget).get("number")));
      }}
    >
      <input name="number" type="number" min={1} max={total} aria-label="Go to number" placeholder="Go to" />
    </form>
  );
}
