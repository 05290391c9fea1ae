import { ChevronLeft, ChevronRight } from "lucide-react";
import type { Page, PageRequest } from "millrace/client";
import { Fragment, type ReactNode, useState } from "react";
import { type ReadOptions, useRead } from "../app/use-read.js";
import { Loaded } from "./states.js";

interface PagedProps<Item> extends ReadOptions<Page<Item>> {
  /** Names the list, and holds everything that `read` depends on. */
  name: readonly unknown[];
  read: (page: PageRequest) => Promise<Page<Item>>;
  size: number;
  empty: ReactNode;
  children: (item: Item, place: number) => ReactNode;
}

/** In a list that grows only at its end, a page with a next one can no longer change. */
export const isFull = (page: Page<unknown>): boolean => page.hasNextPage;

/** One page of a list at a time, however long the list is. */
export function Paged<Item>({ name, read, size, empty, children, ...options }: PagedProps<Item>): ReactNode {
  const [trail, setTrail] = useState<readonly { after?: string; skipped: number }[]>([]);
  const { after, skipped = 0 } = trail.at(-1) ?? {};
  const reading = useRead([...name, after], () => read({ first: size, after }), options);
  return (
    <Loaded reading={reading}>
      {({ edges, hasNextPage }) => (
        <>
          {edges.length === 0 && <p className="muted">{empty}</p>}
          <ol className="rows">
            {edges.map(({ cursor, node }, index) => (
              <Fragment key={cursor}>{children(node, skipped + index + 1)}</Fragment>
            ))}
          </ol>
          {(hasNextPage || trail.length > 0) && (
            <div className="pager">
              <span className="page-number">Page {trail.length + 1}</span>
              <button
                type="button"
                className="button small"
                disabled={trail.length === 0}
                onClick={() => setTrail(trail.slice(0, -1))}
              >
                <ChevronLeft /> Previous
              </button>
              <button
                type="button"
                className="button small"
                disabled={!hasNextPage}
                onClick={() =>
                  setTrail([...trail, { after: edges.at(-1)?.cursor, skipped: skipped + edges.length }])
                }
              >
                Next <ChevronRight />
              </button>
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}
