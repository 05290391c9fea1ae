import type { Handler } from "millrace/server";

/** What a route module exports in a framework built on `Request` and `Response`, such as Next.js. */
export function route(api: Handler): Record<"GET" | "POST" | "OPTIONS", Handler["fetch"]> {
  return { GET: api.fetch, POST: api.fetch, OPTIONS: api.fetch };
}
