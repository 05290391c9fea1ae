import type { z } from "zod";
import type { JsonObject } from "../json.js";
import { branch } from "./branch.js";
import { aggregate, gather, join } from "./collectors.js";
import { delay } from "./delay.js";
import {
  apiTrigger,
  consoleTerminal,
  constantSource,
  continueAsNew,
  discardTerminal,
  resultTerminal,
} from "./ends.js";
import { filter } from "./filter.js";
import { toJsonSchema } from "./json-schema.js";
import { loopPredicate, loopStream } from "./loop.js";
import { mapper } from "./mapper.js";
import type { NodeType } from "./node-type.js";
import { httpRequest, processExecutor } from "./outside-world.js";
import { recipientList } from "./recipient-list.js";
import { splitter } from "./splitter.js";
import { step } from "./step.js";
import { subWorkflow } from "./sub-workflow.js";
import { takeSignals } from "./take-signals.js";
import { validate } from "./validate.js";
import { waitForAny, waitForSignal } from "./wait-for-signal.js";

export type { Expression } from "./syntax.js";

const allTypes = (): ReadonlyMap<string, NodeType> => nodeTypesByName;

export const nodeTypes = {
  API_TRIGGER: apiTrigger,
  CONSTANT_SOURCE: constantSource,
  STEP: step,
  MAPPER: mapper,
  VALIDATE: validate,
  FILTER: filter,
  BRANCH: branch,
  RECIPIENT_LIST: recipientList,
  SPLITTER: splitter,
  GATHER: gather,
  AGGREGATE: aggregate,
  JOIN: join,
  DELAY: delay,
  LOOP_PREDICATE: loopPredicate(allTypes),
  LOOP_STREAM: loopStream(allTypes),
  SUB_WORKFLOW: subWorkflow,
  WAIT_FOR_SIGNAL: waitForSignal,
  WAIT_FOR_ANY: waitForAny,
  TAKE_SIGNALS: takeSignals,
  HTTP_REQUEST: httpRequest,
  PROCESS_EXECUTOR: processExecutor,
  RESULT_TERMINAL: resultTerminal,
  CONSOLE_TERMINAL: consoleTerminal,
  DISCARD_TERMINAL: discardTerminal,
  CONTINUE_AS_NEW: continueAsNew,
};

/** A Map, so that looking up a user's text such as `constructor` does not find a property of Object. */
export const nodeTypesByName: ReadonlyMap<string, NodeType> = new Map(Object.entries(nodeTypes));

export type NodeTypeName = keyof typeof nodeTypes;
/** A node's `config` as written. */
export type NodeConfig<Type extends NodeTypeName> = z.input<(typeof nodeTypes)[Type]["options"]>;
/** A node's `config` as parsed, with its defaults filled in. */
export type NodeOptions<Type extends NodeTypeName> = z.output<(typeof nodeTypes)[Type]["options"]>;

export interface NodeTypeDescription {
  readonly type: string;
  readonly description: string;
  readonly optionsSchema: JsonObject;
}

export function describeNodeTypes(): NodeTypeDescription[] {
  return Array.from(nodeTypesByName, ([type, { description, options }]) => ({
    type,
    description,
    optionsSchema: toJsonSchema(options),
  }));
}
