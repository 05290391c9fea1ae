export interface ClientOptions {
  /** The server's GraphQL address, such as `http://localhost:4000/graphql`. In a page it may be relative. */
  readonly url: string;
  /**
   * An API key or, in a browser, an access token. A function is asked before each request or subscription,
   * and once more if what it gave is refused, as when a token expires.
   */
  readonly key?: string | (() => string | undefined | Promise<string | undefined>);
  /** Sent with each HTTP request. A WebSocket cannot carry them, so with these it is not the default. */
  readonly headers?: Readonly<Record<string, string>>;
  /** Whether cookies go to another origin, as for `fetch`. */
  readonly credentials?: "omit" | "same-origin" | "include";
  readonly fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /**
   * The WebSocket class that carries subscriptions, or `false` for server-sent events. Unless given, browsers
   * use their own and everything else uses server-sent events.
   */
  readonly webSocket?: (new (url: string, protocol: string) => unknown) | false;
  /**
   * How long a request that is safe to repeat is tried again while the server is away: 10,000 unless given.
   * Subscriptions and waits for a result try for ever, once this client has reached the server.
   */
  readonly retryForMs?: number;
  /** Told when the server stops answering, and when it answers again. */
  readonly onConnectionChange?: (connected: boolean) => void;
}
