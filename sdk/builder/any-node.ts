import type { FunctionReference } from "../format/definition.js";
import type { Json } from "../format/json.js";
import type { NodeConfig, NodeTypeName } from "../format/node-types/index.js";

/** The node types that can follow a stream. Triggers and sources can only begin a workflow. */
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

/** The node types whose attempts can take time. For a loop, that depends on its target. */
type Timed = "STEP" | "HTTP_REQUEST" | "PROCESS_EXECUTOR" | "LOOP_PREDICATE" | "LOOP_STREAM";

/** The options that the format accepts for a node type, although they have no effect on it. */
type UnusedOption<Type> =
  | "parallel"
  | "allowAfterHeavy"
  | (Type extends "SPLITTER" ? "concurrency" : never)
  | (Type extends Timed | "SUB_WORKFLOW" | "WAIT_FOR_SIGNAL" | "WAIT_FOR_ANY" ? never : "timeoutSeconds");

type UnusedEngineOption<Type> =
  | (Type extends Timed ? never : "elementTimeoutMs")
  | (Type extends "AGGREGATE" | "GATHER" | "JOIN" ? "retry" : never);

type OfferedEngine<Engine, Type> = Engine extends object ? Omit<Engine, UnusedEngineOption<Type>> : Engine;

type Offered<Config, Type> = {
  [Option in keyof Config as Exclude<Option, UnusedOption<Type>>]: Option extends "engine"
    ? OfferedEngine<Config[Option], Type>
    : Config[Option];
};

/** A type's options that have an effect, with a function wherever the format takes a reference to one. */
export type ConfigWith<Type extends NodeTypeName, Callback> = WithFunctions<
  Offered<NodeConfig<Type>, Type>,
  Callback
>;

export type HttpResponse = {
  status: number;
  success: boolean;
  headers: Record<string, string>;
  body: Json;
  /** Set if the body is not text. */
  bodyEncoding?: "base64";
};

export type ProcessOutcome = {
  exitCode: number;
  success: boolean;
  timedOut: boolean;
  durationMillis: number;
  outputTruncated: boolean;
  stdout: string;
  stderr: string;
  /** Set if the stream is not UTF-8. */
  stdoutEncoding?: "base64";
  stderrEncoding?: "base64";
};

type Routing =
  "BRANCH" | "DELAY" | "FILTER" | "RECIPIENT_LIST" | "VALIDATE" | "WAIT_FOR_SIGNAL" | "WAIT_FOR_ANY";

export type NodeOutput<Type extends NodeTypeName, Payload> = Type extends
  | Routing
  | "RESULT_TERMINAL"
  | "CONSOLE_TERMINAL"
  ? Payload
  : Type extends "HTTP_REQUEST"
    ? HttpResponse
    : Type extends "PROCESS_EXECUTOR"
      ? ProcessOutcome
      : Type extends "DISCARD_TERMINAL" | "CONTINUE_AS_NEW"
        ? never
        : Json;
