import { links, useRoute } from "./routes.js";

export interface NodeLink {
  readonly selectedId: string | undefined;
  /** This page with another node selected, or with none. `detail` is a tab of the node's panel. */
  linkTo(nodeId: string | null, detail?: string): string;
}

export function useNodeLink(): NodeLink {
  const route = useRoute();
  return {
    selectedId: route.parameters.node,
    linkTo: (node, detail) => links.changing(route, { node, detail }),
  };
}
