export type { AccessToken, AccessTokenRequest } from "../sdk/client/access-token.js";
export type { Action, Permission, Role } from "./graphql/access.js";
export { createAccessToken } from "./http/access/tokens.js";
export { createHandler, type Handler } from "./http/handler.js";
export type { ApiKey, Caller, HandlerOptions, ServeOptions } from "./http/options.js";
export { type RunningServer, serve } from "./http/serve.js";
