export interface ClientOptions {
  /** The server's GraphQL address, such as `http://localhost:4000/graphql`. In a page it may be relative. */
  readonly url: string;
  /**
   * An API key or, in a browser, an access token. A function is called before each request or subscription, and once
   * more if the key that it returned is refused, as when a token expires.
   */
  readonly key?: string | (() => string | undefined | Promise<string | undefined>);
  /** Sent with each HTTP request. A WebSocket cannot send headers, so with this option it is not used by default. */
  readonly headers?: Readonly<Record<string, string>>;
  /** Whether cookies go to another origin, as for `fetch`. */
  readonly credentials?: "omit" | "same-origin" | "include";
  readonly fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /**
   * The WebSocket class to use for subscriptions, or `false` for server-sent events. By default, browsers use their
   * own WebSocket and everything else uses server-sent events.
   */
  readonly webSocket?: (new (url: string, protocol: string) => unknown) | false;
  /**
   * How long to retry a request that is safe to repeat while the server is unavailable. The default is 10,000.
   * Subscriptions and waits for a result retry without a limit, once this client has reached the server.
   */
  readonly retryForMs?: number;
  /** Called when the server stops responding, and when it responds again. */
  readonly onConnectionChange?: (connected: boolean) => void;
}
