import type { IncomingMessage } from "node:http";
import { type DocumentNode, execute, type GraphQLError, subscribe } from "graphql";
import {
  createYoga,
  finalAsyncIterator,
  isAsyncIterable,
  type Plugin,
  shouldRenderGraphiQL,
  type YogaServerInstance,
} from "graphql-yoga";
import { LRUCache } from "lru-cache";
import type { Access } from "../graphql/access.js";
import type { Endpoint, OperationContext } from "./endpoint.js";
import { graphiqlPage } from "./graphiql.js";
import { roundedLiteralRule } from "./lost-values.js";
import { limitRules, parseWithinLimit } from "./operation-limits.js";
import { checkUrlVariables, readParams } from "./request-body.js";
import type { Share } from "./request-memory.js";
import { withCheckedVariables } from "./variable-limits.js";

type ServerContext = { req?: IncomingMessage; access?: Access };
export type Yoga = YogaServerInstance<ServerContext, OperationContext>;

const checkedExecute = withCheckedVariables(execute);
const checkedSubscribe = withCheckedVariables(subscribe);

/** Yoga's own caches count entries, each of which may be as large as a request. */
function cacheBySource<Value extends object>(): LRUCache<string, Value> {
  return new LRUCache<string, Value>({
    max: 500,
    maxSize: 2 ** 20,
    maxEntrySize: 2 ** 15,
    sizeCalculation: (_, source) => source.length + 1,
  });
}

/** What every operation goes through, whichever transport brought it. */
function useOperationRules(endpoint: Endpoint): Plugin<OperationContext> {
  return {
    onEnveloped: ({ context, setSchema }) => setSchema(context?.schema),
    onParse: ({ setParseFn }) => setParseFn(parseWithinLimit),
    // Yoga's own executor returns fields in the order in which they resolve, not the order in which they were
    // selected.
    onExecute: ({ setExecuteFn }) => setExecuteFn(checkedExecute),
    onSubscribe: ({ setSubscribeFn }) => setSubscribeFn(checkedSubscribe),
    onValidate({ addValidationRule }) {
      for (const rule of limitRules) addValidationRule(rule);
      addValidationRule(roundedLiteralRule);
      return ({ valid, result, setResult }) => {
        if (!valid) setResult((result as GraphQLError[]).map(endpoint.present));
      };
    },
  };
}

function useHttp(endpoint: Endpoint): Plugin<object, ServerContext> {
  const shares = new WeakMap<Request, Share>();
  return {
    async onRequestParse({ request, serverContext, setRequestParser, endResponse, fetchAPI }) {
      if (endpoint.options.graphiql !== false && shouldRenderGraphiQL(request)) {
        const { body, headers } = await graphiqlPage(endpoint, request, serverContext.req);
        return endResponse(new fetchAPI.Response(body, { headers }));
      }
      serverContext.access = await endpoint.admit(request, serverContext.req).catch((error) => {
        const refusal = endpoint.present(error);
        const status = refusal.extensions.status as number;
        refusal.extensions.http = { status, headers: status === 401 ? { "www-authenticate": "Bearer" } : {} };
        throw refusal;
      });
      if (request.method !== "POST") return;
      const share = endpoint.memory.open();
      shares.set(request, share);
      setRequestParser(() => readParams(request, endpoint.options.maxBodyBytes, share));
    },
    async onParams({ params: { query }, request, context }) {
      if (request.method === "GET") checkUrlVariables(request);
      const header = (name: string): string | undefined => request.headers.get(name) ?? undefined;
      const source = typeof query === "string" ? query : "";
      Object.assign(context, await endpoint.contextFor(context.access as Access, source, request.signal), {
        trace: { traceparent: header("traceparent"), tracestate: header("tracestate") },
      });
    },
    onResultProcess({ request, result, setResult, resultProcessor }) {
      const share = shares.get(request);
      if (!share || !resultProcessor || !isAsyncIterable(result)) return;
      // A subscription keeps its variables until it ends.
      shares.delete(request);
      setResult(finalAsyncIterator(result, share.release));
      if (request.signal.aborted) share.release();
      else request.signal.addEventListener("abort", share.release);
    },
    onResponse({ request, response: { headers } }) {
      shares.get(request)?.release();
      // A proxy must not cache a response that was meant for one caller, or buffer a stream.
      headers.set("cache-control", "no-store");
      headers.set("x-accel-buffering", "no");
    },
  };
}

export function createHttpTransport(endpoint: Endpoint): Yoga {
  return createYoga<ServerContext, OperationContext>({
    // Accepts any path, because the code that mounts the handler does the routing.
    graphqlEndpoint: "*",
    healthCheckEndpoint: "#",
    graphiql: false,
    logging: false,
    maxRequestBodySize: false,
    maskedErrors: { maskError: endpoint.present },
    parserAndValidationCache: {
      documentCache: cacheBySource<DocumentNode>(),
      errorCache: cacheBySource<Error>(),
    },
    cors({ headers }) {
      const origin = headers.get("origin");
      if (origin === null || !endpoint.options.allowsOrigin(origin)) return false;
      return { origin, credentials: true, methods: ["GET", "POST"], maxAge: 600 };
    },
    plugins: [useOperationRules(endpoint), useHttp(endpoint)],
  });
}
