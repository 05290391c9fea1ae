import type { IncomingMessage } from "node:http";
import type { DeployedWorkflow } from "../../sdk/model/backend.js";
import { readableWorkflows } from "../graphql/guards.js";
import type { Endpoint } from "./endpoint.js";
import { tabsFor } from "./graphiql-tabs.js";

// The page is one file that carries its scripts, workers and fonts.
const POLICY =
  "default-src 'none'; script-src 'unsafe-inline' blob:; worker-src blob:; style-src 'unsafe-inline'; " +
  "img-src data:; font-src data:; connect-src 'self'; frame-ancestors 'none'";

// GraphiQL gives its first tabs a stale drag offset, so that they jump from under the pointer and miss the click.
const STEADY_TABS = "<style>.graphiql-tab { transform: none !important }</style>";

/** Chooses the workflow for the example tabs. It prefers one with a signal, since that fills in the most tabs. */
async function showpiece(
  endpoint: Endpoint,
  request: Request,
  raw?: IncomingMessage,
): Promise<DeployedWorkflow | undefined> {
  const access = await endpoint.admit(request, raw);
  const visible = await readableWorkflows(access, await endpoint.options.engine.operations.workflows());
  return visible.find(({ signalSchemas }) => Object.keys(signalSchemas).length > 0) ?? visible[0];
}

/** The page is public, because a browser cannot send a key for it. Only an authenticated caller gets filled-in tabs. */
export async function graphiqlPage(
  endpoint: Endpoint,
  request: Request,
  raw?: IncomingMessage,
): Promise<{ body: string; headers: Record<string, string> }> {
  const { renderGraphiQL } = await import("@graphql-yoga/render-graphiql");
  // `present` logs an unexpected error, such as one from `authenticate`.
  const workflow = await showpiece(endpoint, request, raw).catch(
    (error: unknown) => void endpoint.present(error),
  );
  const defaultTabs = tabsFor(workflow);
  return {
    body: renderGraphiQL({
      title: "Millrace",
      defaultTabs,
      // Otherwise a key would be kept in the browser's storage.
      shouldPersistHeaders: false,
      subscriptionsProtocol: "SSE",
      defaultEditorToolsVisibility: "variables",
    }).replace("</head>", `${STEADY_TABS}</head>`),
    headers: { "content-type": "text/html; charset=utf-8", "content-security-policy": POLICY },
  };
}
