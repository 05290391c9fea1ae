import { createStore, type Store, useStore } from "./store.js";

export type Parameters = Readonly<Record<string, string | null | undefined>>;

/** The part of the address after `#`: a path, decoded, and its parameters. */
export interface Route {
  readonly path: readonly string[];
  readonly parameters: Readonly<Record<string, string | undefined>>;
  /** Identifies the entry of the browser's history, so that Back can find what was kept for it. */
  readonly visit: number;
}

export interface WorkflowAddress {
  readonly namespace: string;
  readonly workflowId: string;
}

function href(path: readonly string[], parameters: Parameters = {}): string {
  const given = Object.entries(parameters).filter((entry): entry is [string, string] => Boolean(entry[1]));
  const query = given.length > 0 ? `?${new URLSearchParams(given)}` : "";
  return `#/${path.map(encodeURIComponent).join("/")}${query}`;
}

export const links = {
  home: (): string => href([]),
  workflows: (): string => href(["workflows"]),
  workflow: ({ namespace, workflowId }: WorkflowAddress, parameters?: Parameters): string =>
    href(["workflows", namespace, workflowId], parameters),
  executions: ({ namespace, workflowId }: Partial<WorkflowAddress> = {}, parameters?: Parameters): string =>
    href(["executions"], { namespace, workflowId, ...parameters }),
  execution: (id: string, parameters?: Parameters): string => href(["executions", id], parameters),
  approvals: (): string => href(["approvals"]),
  bulkOperations: (): string => href(["bulk"]),
  bulkOperation: (id: string): string => href(["bulk", id]),
  schedules: (): string => href(["schedules"]),
  limits: (): string => href(["limits"]),
  /** The same page with some parameters changed. Null removes one. */
  changing: (route: Route, changes: Parameters): string =>
    href(route.path, { ...route.parameters, ...changes }),
};

function readRoute(): Route {
  if (!history.state?.visit) history.replaceState({ visit: Math.random() + 1 }, "");
  const { visit } = history.state;
  const [path = "", query] = location.hash.slice(1).split(/\?(.*)/);
  const segments = path.split("/").filter(Boolean);
  const parameters = Object.fromEntries([...new URLSearchParams(query)].filter(([, value]) => value !== ""));
  try {
    return { path: segments.map(decodeURIComponent), parameters, visit };
  } catch {
    // An address that was cut short in the middle of an escape names nothing, and is told so.
    return { path: segments, parameters, visit };
  }
}

export const currentRoute: Store<Route> = createStore(readRoute());

function followAddress(): void {
  const route = readRoute();
  if (route.visit !== currentRoute.get().visit) currentRoute.set(route);
}

// One listener for all components. React renders between two listeners, which would mix the old route with the new.
addEventListener("hashchange", followAddress);

export function navigate(link: string): void {
  location.hash = link;
  followAddress();
}

export function useRoute(): Route {
  return useStore(currentRoute);
}
