import { QueryCache, QueryClient } from "@tanstack/react-query";
import { createClient, type ErrorCode, MillraceError } from "millrace/client";
import { createStore, useStore } from "./store.js";

export const GRAPHQL_URL = "graphql";
const KEY_ITEM = "millrace.key";

/** The key lasts as long as the tab, and never enters an address. */
export const storedKey = {
  get: (): string | undefined => sessionStorage.getItem(KEY_ITEM) ?? undefined,
  set: (key: string): void => sessionStorage.setItem(KEY_ITEM, key),
  forget: (): void => sessionStorage.removeItem(KEY_ITEM),
};

export function isRefusal(error: unknown, code: ErrorCode): boolean {
  return error instanceof MillraceError && error.code === code;
}

export const reads: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error) {
      // The key may have been withdrawn. If so, reading the viewer again brings the prompt back.
      if (isRefusal(error, "UNAUTHENTICATED")) void reads.invalidateQueries({ queryKey: ["viewer"] });
    },
  }),
  defaultOptions: {
    queries: {
      // The client retries by itself, and a server on this machine answers with no network.
      retry: false,
      networkMode: "always",
      // Payloads may be large: they are not compared, kept for long or read again without cause.
      refetchOnWindowFocus: false,
      structuralSharing: false,
      gcTime: 30_000,
    },
    mutations: { networkMode: "always" },
  },
});

const isConnected = createStore(true);

export const client = createClient({
  url: GRAPHQL_URL,
  key: storedKey.get,
  onConnectionChange(connected) {
    isConnected.set(connected);
    if (connected) void reads.invalidateQueries();
  },
});

export function useIsConnected(): boolean {
  return useStore(isConnected);
}
