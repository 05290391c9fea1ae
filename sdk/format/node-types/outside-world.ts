import { z } from "zod";
import { namesSecret } from "../../expression/index.js";
import { DEFAULT_PORT } from "../plan.js";
import { undoable } from "./action.js";
import { common, concurrent, idleLimit, type NodeType, nodeType } from "./node-type.js";
import { checkPlaceholders } from "./placeholders.js";
import { limitable } from "./shared-limit.js";
import { checkedText, json, listOf, mapOf, seconds } from "./values.js";

export const SUCCESS_PORT = "success";
export const FAILURE_PORT = "failure";

const call = {
  ...common,
  ...undoable,
  ...limitable,
  timeoutSeconds: idleLimit.default(null),
  failureMode: z
    .enum(["ERROR", "CONTINUE"])
    .default("ERROR")
    .describe("Whether an unsuccessful outcome fails the message, or is emitted like any other."),
};

const routing = z
  .boolean()
  .default(false)
  .describe("Emit on the ports `success` and `failure`. Needs failureMode CONTINUE.");

/** `option` turns on routing by outcome, and `filled` are the options that take placeholders. */
function callRules(option: string, filled: readonly string[]): Pick<NodeType, "ports" | "check"> {
  return {
    ports: (config) => ({ named: config[option] === true ? [SUCCESS_PORT, FAILURE_PORT] : [DEFAULT_PORT] }),
    *check(config) {
      if (config[option] === true && config.failureMode !== "CONTINUE") {
        yield {
          path: option,
          message: 'needs "failureMode": "CONTINUE", or no failure would reach its port',
        };
      }
      yield* checkPlaceholders(config, ...filled);
    },
  };
}

const headerName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "is not a valid header name");
const variableName = z.string().regex(/^[^=\0]+$/, "is not a valid name for an environment variable");

/** Returns a problem with the URL only if no value of a placeholder or secret could make it valid. */
function urlFault(url: string): string | undefined {
  const isSound = url.includes("${") || namesSecret(url) || (/^https?:\/\//i.test(url) && URL.canParse(url));
  return isSound ? undefined : "must be an address that begins with http:// or https://";
}

export const httpRequest = nodeType({
  description: "Sends an HTTP request for each message, and emits { status, success, headers, body }.",
  options: z.strictObject({
    ...call,
    url: checkedText(urlFault).describe("The address. Text from the message is percent-encoded in it."),
    method: z
      .enum(["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"])
      .default("GET")
      .describe("The request's method."),
    headers: mapOf(z.string(), { key: headerName }).optional().describe("The request's headers."),
    body: json
      .optional()
      .describe(
        "Text goes as it is, an object as a form if the content type is one, and anything else as JSON.",
      ),
    timeout: seconds.default(30).describe("Limit on one request, in seconds."),
    ...concurrent(16),
    routeByStatus: routing,
  }),
  ...callRules("routeByStatus", ["url", "headers", "body"]),
});

export const processExecutor = nodeType({
  description: "Runs a program that the operator allows, and emits its exit code and output.",
  options: z.strictObject({
    ...call,
    command: listOf(z.string(), { atLeast: 1 }).describe(
      "The program and its arguments. No shell reads them.",
    ),
    inputMode: z
      .enum(["NONE", "STDIN"])
      .default("NONE")
      .describe("Whether the payload goes to standard input."),
    workingDir: z.string().optional().describe("The folder to run in."),
    env: mapOf(z.string(), { key: variableName }).optional().describe("Its environment variables."),
    timeout: seconds.default(300).describe("Limit on one run, in seconds."),
    ...concurrent(4),
    routeByExitCode: routing,
  }),
  ...callRules("routeByExitCode", ["command", "workingDir", "env"]),
});
