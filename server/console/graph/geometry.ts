export const NODE_WIDTH = 188;
export const NODE_HEIGHT = 44;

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
  readonly nodeCount: number;
  readonly links: readonly Link[];
}

export interface Layout {
  readonly width: number;
  readonly height: number;
  /** The centre of each node. */
  readonly centres: readonly Point[];
  readonly routes: readonly (Link & { readonly path: string; readonly labelAt: Point })[];
}
