import { keep, recall } from "./kept.js";
import { currentRoute } from "./routes.js";

/** How long a page may take to become tall enough for its old position. */
const RESTORE_FOR_MS = 10_000;

/** The positions that have yet to be restored, by the value of each element's `data-scroll`. */
let pending = new Map<string, number>();

function scrollers(): [name: string, element: HTMLElement][] {
  return Array.from(document.querySelectorAll<HTMLElement>("[data-scroll]"), (element) => [
    element.dataset.scroll as string,
    element,
  ]);
}

function restore(positions: Map<string, number>, until: number): void {
  if (performance.now() > until) positions.clear();
  for (const [name, element] of scrollers()) {
    const top = positions.get(name);
    if (top === undefined) continue;
    element.scrollTop = top;
    if (Math.abs(element.scrollTop - top) < 1) positions.delete(name);
  }
  if (positions.size > 0) requestAnimationFrame(() => restore(positions, until));
}

export function isRestoringScroll(): boolean {
  return pending.size > 0;
}

/** Makes Back and Forward return to where each `data-scroll` element was. Call it before the first render. */
export function rememberScrolling(): void {
  let { visit } = currentRoute.get();
  currentRoute.subscribe(() => {
    const scrolled = scrollers().filter(([, { scrollTop }]) => scrollTop > 0);
    keep(["scroll", visit], [...scrolled.map(([name, { scrollTop }]) => [name, scrollTop]), ...pending]);
    pending.clear();
    visit = currentRoute.get().visit;
    const positions = new Map(recall<[string, number][]>(["scroll", visit]));
    pending = positions;
    requestAnimationFrame(() => restore(positions, performance.now() + RESTORE_FOR_MS));
  });
  for (const type of ["wheel", "pointerdown", "keydown"])
    addEventListener(type, () => pending.clear(), { passive: true });
}
