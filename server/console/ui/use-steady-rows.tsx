import { ArrowUp } from "lucide-react";
import { type ReactNode, type RefObject, useEffect, useReducer, useRef } from "react";
import { keep, recall } from "../app/kept.js";
import { useRoute } from "../app/routes.js";
import { isRestoringScroll } from "../app/scroll-memory.js";

export interface SteadyRows<Row> {
  /** For the element around the rows. */
  readonly area: { readonly ref: RefObject<HTMLDivElement | null>; readonly onPointerLeave: () => void };
  readonly rows: readonly Row[];
  /** Whether a row is shown only because it keeps its place. Its content is then no longer renewed. */
  isLeftOver(row: Row): boolean;
  /** A button that shows the latest rows. It is invisible, and still takes its room, while they are shown. */
  readonly updateButton: ReactNode;
}

/** A touch screen does not tell where a finger is about to land, so there a list is always in use. */
function isInUse(area: HTMLElement | null): boolean {
  if (!area || isRestoringScroll() || matchMedia("(hover: none)").matches) return true;
  for (let outer = area.parentElement; outer; outer = outer.parentElement)
    if (outer.scrollTop > 0) return true;
  return area.matches(":hover, :has(:focus-visible)");
}

/** The latest rows. While the list is pointed at or scrolled, and after Back, they keep their places. */
export function useSteadyRows<Row>(
  name: string,
  latest: readonly Row[],
  keyOf: (row: Row) => string,
): SteadyRows<Row> {
  const ref = useRef<HTMLDivElement>(null);
  const { visit } = useRoute();
  const shown = useRef(recall<readonly Row[]>(["rows", name, visit]) ?? []);
  const [, render] = useReducer((count: number) => count + 1, 0);
  const byKey = new Map(latest.map((row) => [keyOf(row), row]));
  const isHeld = shown.current.length > 0 && isInUse(ref.current);
  const rows = isHeld ? shown.current.map((row) => byKey.get(keyOf(row)) ?? row) : latest;
  useEffect(() => {
    shown.current = rows;
    keep(["rows", name, visit], rows);
  });

  function update(): void {
    shown.current = [];
    render();
  }

  const isCurrent = rows.map(keyOf).join() === latest.map(keyOf).join();
  return {
    area: { ref, onPointerLeave: render },
    rows,
    isLeftOver: (row) => !byKey.has(keyOf(row)),
    updateButton: (
      <button type="button" className="button small" data-unavailable={isCurrent} onClick={update}>
        <ArrowUp /> Show the latest
      </button>
    ),
  };
}
