import { links, useRoute } from "./routes.js";

export interface NodeLink {
  readonly selectedId: string | undefined;
  /** This page with another node selected, or with none. */
  linkTo(nodeId: string | null): string;
}

export function useNodeLink(): NodeLink {
  const route = useRoute();
  return {
    selectedId: route.parameters.node,
    linkTo: (node) => links.changing(route, { node, detail: null }),
  };
}
