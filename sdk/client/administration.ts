import type { Problem } from "../format/definition.js";
import type { AccessToken, AccessTokenRequest } from "../model/access-token.js";
import type { DeployedWorkflow, RemovedWorkflow, RemoveOptions } from "../model/backend.js";
import type { DeployCheckPage, ProposedWorkflow } from "../model/deploy-check.js";
import type { Limits } from "../model/limits.js";
import type { SharedLimit } from "../model/statistics.js";
import { field, valueFrom } from "./graphql/field.js";
import { LIMITS, OUTCOME_GROUP, WORKFLOW } from "./graphql/selections.js";
import { checkSendable } from "./graphql/sendable.js";
import type { ServerConnection } from "./network/connection.js";

export interface InNamespace {
  readonly namespace?: string;
}

/** The operations on the server and its workflows, as opposed to those on one execution. */
export interface Administration {
  /** The current version of each workflow. */
  listWorkflows(options?: InNamespace): Promise<DeployedWorkflow[]>;
  /** Returns the named version, or by default the current one. Returns null if there is none. */
  findWorkflow(
    id: string,
    options?: InNamespace & { readonly version?: string },
  ): Promise<DeployedWorkflow | null>;
  /** Returns every problem of a JSON workflow or bundle. Stores nothing. */
  validate(definition: unknown, options?: InNamespace): Promise<Problem[]>;
  /** Stores a JSON workflow or bundle, and returns the stored workflows in order. */
  deploy(definition: unknown, options?: InNamespace): Promise<DeployedWorkflow[]>;
  /** Takes a workflow off the list and stops its schedules. Its versions and ended executions stay. */
  removeWorkflow(id: string, options?: RemoveOptions): Promise<RemovedWorkflow>;
  /** Pauses all its executions, with their descendants, and those that start later. */
  pauseWorkflow(id: string, options?: InNamespace): Promise<DeployedWorkflow>;
  unpauseWorkflow(id: string, options?: InNamespace): Promise<DeployedWorkflow>;
  /** The shared limits that the current workflows declare, with their queues. */
  sharedLimits(): Promise<SharedLimit[]>;
  /** A page of what would become of unfinished executions if servers had only these workflows. Changes nothing. */
  checkDeploy(workflows: readonly ProposedWorkflow[], after?: string): Promise<DeployCheckPage>;
  limits(): Promise<Limits>;
  /** `null` removes a limit. A limit that is omitted is not changed. */
  setLimits(limits: Partial<Limits>): Promise<Limits>;
  /** Creates a token to use as the `key` in a browser, which must never be given an API key. */
  createAccessToken(request: AccessTokenRequest): Promise<AccessToken>;
}

const inNamespace = { namespace: "String" };
const definition = { definition: "JSON!", ...inNamespace };

const WORKFLOWS = field("query", "workflows", inNamespace, `{ ${WORKFLOW} }`);
const FIND = field("query", "workflow", { id: "ID!", version: "String", ...inNamespace }, `{ ${WORKFLOW} }`);
const VALIDATE = field("query", "validateWorkflow", definition, "{ message nodeId path }");
const DEPLOY = field("mutation", "deployWorkflows", definition, `{ ${WORKFLOW} }`);
const REMOVE = field(
  "mutation",
  "removeWorkflow",
  { id: "ID!", ...inNamespace, cancel: "Boolean" },
  "{ id: workflowId namespace cancelled }",
);
const PAUSE = field("mutation", "pauseWorkflow", { workflowId: "ID!", ...inNamespace }, `{ ${WORKFLOW} }`);
const UNPAUSE = field(
  "mutation",
  "unpauseWorkflow",
  { workflowId: "ID!", ...inNamespace },
  `{ ${WORKFLOW} }`,
);
const SHARED_LIMITS = field(
  "query",
  "sharedLimits",
  {},
  "{ name rate { max perMs } concurrency waiting waitingKeys }",
);
const CHECK_DEPLOY = field(
  "query",
  "checkDeploy",
  { workflows: "[ProposedWorkflow!]!", after: "String" },
  `{ groups { ${OUTCOME_GROUP} } unchecked { group { ${OUTCOME_GROUP} } workflow values } next }`,
);
const GET_LIMITS = field("query", "limits", {}, `{ ${LIMITS} }`);
const SET_LIMITS = field("mutation", "setLimits", { limits: "LimitsInput!" }, `{ ${LIMITS} }`);
const CREATE_TOKEN = field(
  "mutation",
  "createAccessToken",
  {
    executionId: "ID",
    workflowId: "ID",
    ...inNamespace,
    signals: "[String!]",
    cancel: "Boolean",
    outputs: "Boolean",
    stacks: "Boolean",
    subject: "String",
    expiresInSeconds: "Int",
  },
  "{ token expiresAt }",
);

export function administration(connection: ServerConnection): Administration {
  return {
    listWorkflows: (options = {}) => valueFrom(connection.request(WORKFLOWS(options))),
    findWorkflow: (id, options) => valueFrom(connection.request(FIND({ ...options, id }))),
    validate: (definition, options) => valueFrom(connection.request(VALIDATE({ ...options, definition }))),
    deploy: (definition, options) => valueFrom(connection.request(DEPLOY({ ...options, definition }))),
    removeWorkflow: (id, options) => valueFrom(connection.requestOnce(REMOVE({ ...options, id }))),
    pauseWorkflow: (workflowId, options) => valueFrom(connection.request(PAUSE({ ...options, workflowId }))),
    unpauseWorkflow: (workflowId, options) =>
      valueFrom(connection.request(UNPAUSE({ ...options, workflowId }))),
    sharedLimits: () => valueFrom(connection.request(SHARED_LIMITS({}))),
    checkDeploy(workflows, after) {
      // A `DeployedWorkflow` fits the type, and GraphQL would refuse its other fields.
      const proposed = workflows.map(({ namespace, definition, inputSchema, signalSchemas }) => ({
        namespace,
        definition,
        inputSchema,
        signalSchemas,
      }));
      return valueFrom(connection.request(CHECK_DEPLOY({ workflows: proposed, after })));
    },
    limits: () => valueFrom(connection.request(GET_LIMITS({}))),
    async setLimits(limits) {
      // JSON would turn `NaN` into null, which removes a limit.
      checkSendable("limits", limits);
      return valueFrom(connection.request(SET_LIMITS({ limits })));
    },
    createAccessToken: (request) => valueFrom(connection.request(CREATE_TOKEN(request))),
  };
}
