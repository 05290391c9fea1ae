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

/** The workflow that the tabs are filled in for: one with a signal if there is one, since it shows the most. */
async function showpiece(
  endpoint: Endpoint,
  request: Request,
  raw?: IncomingMessage,
): Promise<DeployedWorkflow | undefined> {
  const access = await endpoint.admit(request, raw);
  const visible = await readableWorkflows(access, await endpoint.options.engine.operations.workflows());
  return visible.find(({ signalSchemas }) => Object.keys(signalSchemas).length > 0) ?? visible[0];
}

/** Anyone may have the page, as a browser cannot send a key for it. Only a known caller gets it filled in. */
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
      // Or a key would stay in the browser's storage.
      shouldPersistHeaders: false,
      subscriptionsProtocol: "SSE",
      defaultEditorToolsVisibility: "variables",
    }).replace("</head>", `${STEADY_TABS}</head>`),
    headers: { "content-type": "text/html; charset=utf-8", "content-security-policy": POLICY },
  };
}
