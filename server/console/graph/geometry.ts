export const NODE_HEIGHT = 44;

const [NARROWEST, WIDEST] = [188, 480];
const CHARACTER_WIDTH = 7.6;
const ICONS_WIDTH = 80;

/** A node is as wide as its id needs, up to a limit. */
export function nodeWidth(nodeId: string): number {
  return Math.min(Math.max(Math.ceil(nodeId.length * CHARACTER_WIDTH) + ICONS_WIDTH, NARROWEST), WIDEST);
}

export interface Point {
  readonly x: number;
  readonly y: number;
}

/** The line between two nodes, by their places in the definition. */
export interface Link {
  readonly source: number;
  readonly target: number;
  /** Its ports; empty for the default one alone. */
  readonly label: string;
}

export interface LayoutRequest {
  readonly widths: readonly number[];
  readonly links: readonly Link[];
}

export interface Layout {
  readonly width: number;
  readonly height: number;
  /** The centre of each node. */
  readonly centres: readonly Point[];
  readonly routes: readonly (Link & { readonly path: string; readonly labelAt: Point })[];
}
