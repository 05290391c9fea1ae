import type { NodeOptions, NodeTypeName } from "../../sdk/format/node-types/index.js";
import { aggregate } from "./aggregate.js";
import type { Behaviour, NodeSetup } from "./behaviour.js";
import { branch } from "./branch.js";
import { continueAsNew } from "./continue-as-new.js";
import { delay } from "./delay.js";
import { filter } from "./filter.js";
import { gather } from "./gather.js";
import { httpRequest } from "./http-request.js";
import { join } from "./join.js";
import { loopPredicate, loopStream } from "./loop.js";
import { mapper } from "./mapper.js";
import { processExecutor } from "./process-executor.js";
import { recipientList } from "./recipient-list.js";
import { splitter } from "./splitter.js";
import { step } from "./step.js";
import { subWorkflow } from "./sub-workflow.js";
import { takeSignals } from "./take-signals.js";
import { consoleTerminal, discardTerminal, resultTerminal } from "./terminals.js";
import { apiTrigger, constantSource } from "./triggers.js";
import { validate } from "./validate.js";
import { waitForAny, waitForSignal } from "./wait-for-signal.js";

const BEHAVIOURS: { [Type in NodeTypeName]: (options: NodeOptions<Type>, setup: NodeSetup) => Behaviour } = {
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
  LOOP_PREDICATE: (options, setup) => loopPredicate(options, setup, createBehaviour),
  LOOP_STREAM: (options, setup) => loopStream(options, setup, createBehaviour),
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

/** The node must come from a valid plan. Its functions are looked up only when they are called. */
export function createBehaviour(setup: NodeSetup): Behaviour {
  const { type, options } = setup.node;
  return BEHAVIOURS[type as NodeTypeName](options as never, setup);
}
