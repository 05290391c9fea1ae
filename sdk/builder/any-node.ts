import type { FunctionReference } from "../format/definition.js";
import type { Json } from "../format/json.js";
import type { NodeConfig, NodeTypeName } from "../format/node-types/index.js";

/** A stream has a trigger behind it already. */
export type DownstreamType = Exclude<NodeTypeName, "API_TRIGGER" | "CONSTANT_SOURCE">;

// Free-form JSON, such as a loop's `targetConfig`, may hold a function at any depth.
type OpenValue<Callback> =
  Json | Callback | readonly OpenValue<Callback>[] | { readonly [key: string]: OpenValue<Callback> };

type WithFunctions<Value, Callback> = [Json] extends [Value]
  ? OpenValue<Callback>
  : Value extends FunctionReference
    ? Callback
    : Value extends object
      ? { readonly [Key in keyof Value]: WithFunctions<Value[Key], Callback> }
      : Value;

/** A type's options, with a function wherever the format takes a reference to one. */
export type ConfigWith<Type extends NodeTypeName, Callback> = WithFunctions<NodeConfig<Type>, Callback>;

export type HttpResponse = { status: number; success: boolean; headers: Record<string, string>; body: Json };

export type ProcessOutcome = {
  exitCode: number;
  success: boolean;
  timedOut: boolean;
  durationMillis: number;
  outputTruncated: boolean;
  stdout: string;
  stderr: string;
};

type Routing = "BRANCH" | "DELAY" | "FILTER" | "RECIPIENT_LIST" | "VALIDATE" | "WAIT_FOR_SIGNAL";

export type NodeOutput<Type extends NodeTypeName, Payload> = Type extends
  | Routing
  | "RESULT_TERMINAL"
  | "CONSOLE_TERMINAL"
  ? Payload
  : Type extends "HTTP_REQUEST"
    ? HttpResponse
    : Type extends "PROCESS_EXECUTOR"
      ? ProcessOutcome
      : Type extends "DISCARD_TERMINAL"
        ? never
        : Json;
