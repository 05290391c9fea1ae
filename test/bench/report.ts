import type { Setting } from "./setting.js";

export interface Row {
  what: string;
  figure: number;
  unit: string;
  /** The figure that it is held against: the peer's, or its own on a smaller input. */
  against?: { name: string; figure: number };
  /** For the ratio of the two where there are two, and otherwise for the figure. */
  target?: { atLeast: number } | { atMost: number };
  /** Kilobytes for each execution. */
  stored?: { figure: number; peer: number; atMost: number };
}

export type Benchmark = (setting: Setting) => Promise<Row[]>;

const shown = (value: number) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

export const HEADER =
  "| Workload | Millrace | Against | Ratio | Target | Stored | Met |\n|---|---|---|---|---|---|---|";

export function isMet({ figure, against, target, stored }: Row) {
  if (stored && stored.figure > stored.atMost) return false;
  const value = against ? figure / against.figure : figure;
  return !target || ("atLeast" in target ? value >= target.atLeast : value <= target.atMost);
}

export function lineOf(row: Row) {
  const { what, figure, unit, against, target, stored } = row;
  const bound = target && ("atLeast" in target ? `≥ ${shown(target.atLeast)}` : `≤ ${shown(target.atMost)}`);
  const cells = [
    what,
    `${shown(figure)} ${unit}`,
    against ? `${against.name}: ${shown(against.figure)}` : "",
    against ? `${shown(figure / against.figure)}×` : "",
    bound ? `${bound}${against ? "×" : ` ${unit}`}` : "",
    stored
      ? `${shown(stored.figure)} kB (DBOS: ${shown(stored.peer)}; target ≤ ${shown(stored.atMost)})`
      : "",
    target ? (isMet(row) ? "yes" : "NO") : "",
  ];
  return `| ${cells.join(" | ")} |`;
}
