/// <reference types="vite/client" />
import { createClient } from "./millrace.gen.js";

const address: string = import.meta.env.VITE_MILLRACE_URL ?? "http://127.0.0.1:4000";

// A server on this machine needs no key. In production, give `key` a function that fetches an access token.
const client = createClient({
  url: address.replace(/(\/graphql)?\/?$/, "/graphql"),
  onConnectionChange: (connected) => document.body.classList.toggle("offline", !connected),
});

export const orders = client.workflows.order;
