import type { IncomingMessage } from "node:http";
import type { DeployedWorkflow } from "../../sdk/model/backend.js";
import { readableWorkflows } from "../graphql/guards.js";
import type { Endpoint } from "./endpoint.js";
import { TABS_PARAMETER, withAdditions } from "./graphiql-additions.js";
import { tabsFor } from "./graphiql-tabs.js";

// The page is one file that carries its scripts, workers and fonts.
const POLICY =
  "default-src 'none'; script-src 'unsafe-inline' blob:; worker-src blob:; style-src 'unsafe-inline'; " +
  "img-src data:; font-src data:; connect-src 'self'; frame-ancestors 'none'";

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
  let needsKey = false;
  const workflow = await showpiece(endpoint, request, raw).catch((error: unknown) => {
    // `present` logs an unexpected error, such as one from `authenticate`.
    needsKey = endpoint.present(error).extensions.code === "UNAUTHENTICATED";
    return undefined;
  });
  const defaultTabs = tabsFor(workflow);
  if (new URL(request.url).searchParams.has(TABS_PARAMETER)) {
    const headers = { "content-type": "application/json", "cache-control": "no-store" };
    return { body: JSON.stringify(needsKey ? null : defaultTabs), headers };
  }
  const { renderGraphiQL } = await import("@graphql-yoga/render-graphiql");
  const page = renderGraphiQL({
    title: "Millrace",
    defaultTabs,
    // Otherwise a key would be kept in the browser's storage.
    shouldPersistHeaders: false,
    subscriptionsProtocol: "SSE",
    defaultEditorToolsVisibility: "variables",
  });
  return {
    body: withAdditions(page, needsKey),
    headers: { "content-type": "text/html; charset=utf-8", "content-security-policy": POLICY },
  };
}
