import type { Logger } from "pino";
import { exampleValue } from "../../../sdk/format/sample.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { DeployedWorkflow } from "../../../sdk/model/backend.js";
import type { RunningServer } from "../../http/serve.js";
import { logsText } from "../terminal/log.js";
import { note, oneLine, paint } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";
import { count, nameOf, shellWord } from "../terminal/wording.js";
import type { ServerFlags } from "./serve-options.js";

const SHOWN_WORKFLOWS = 12;

/** Prints the server's address, an example request and how many executions are held or aborted, at any log level. */
export async function printReadyMessage(
  { url, engine }: RunningServer,
  flags: ServerFlags,
  logger: Logger,
): Promise<void> {
  const { database, awaitingResume } = engine.startup;
  const [deployed, held] = await Promise.all([engine.operations.workflows(), engine.operations.countHeld()]);
  const workflows = deployed.map(nameOf);
  const request = requestToTry(url, deployed, Boolean(flags.apiKey?.length));
  if (!logsText(flags)) {
    const fields = { url, database, workflows, awaitingResume, held, request };
    return logger.child({}, { level: "info" }).info(fields, "Millrace is ready");
  }
  const more = workflows.length > SHOWN_WORKFLOWS ? `, and ${workflows.length - SHOWN_WORKFLOWS} more` : "";
  const remedy = awaitingResume > 0 ? ': run "millrace resume --all"' : "";
  const facts = formatTable([
    ["  API", `${url}/graphql${flags.graphiql ? " (open it in a browser for GraphiQL)" : ""}`],
    ["  Data", database],
    ["  Workflows", oneLine(workflows.slice(0, SHOWN_WORKFLOWS).join(", ") + more) || "none yet"],
    ["  Aborted", `${count(awaitingResume, "execution")} awaiting a resume${remedy}`],
    ["  Held", count(held, "execution") + (held > 0 ? ': run "millrace list --held"' : "")],
  ]);
  note(
    `\n${paint("bold", `Millrace is ready at ${url}`, process.stderr)}\n\n${facts}\n\nTry:\n  ${request}\n`,
  );
}

function requestToTry(url: string, workflows: readonly DeployedWorkflow[], keyed: boolean): string {
  const body = JSON.stringify(operationToTry(workflows));
  const key = keyed ? ' -H "authorization: Bearer $MILLRACE_KEY"' : "";
  return `curl ${shellWord(`${url}/graphql`)}${key} -H 'content-type: application/json' -d ${shellWord(body)}`;
}

/** Returns an operation that starts the workflow most likely to produce a result from example input. */
function operationToTry(workflows: readonly DeployedWorkflow[]): object {
  const riskOfNoResult = ({ inputSchema, definition }: DeployedWorkflow): number =>
    Number(!inputSchema) +
    Number(Boolean(inputSchema?.required)) +
    2 * Number(definition.nodes.some(({ type }) => type === "WAIT_FOR_SIGNAL" || type === "WAIT_FOR_ANY"));
  const [workflow] = workflows.toSorted((a, b) => riskOfNoResult(a) - riskOfNoResult(b));
  if (!workflow) return { query: "{ workflows { id version } }" };

  const { id, namespace, inputSchema } = workflow;
  const within = namespace === DEFAULT_NAMESPACE ? "" : `, namespace: ${JSON.stringify(namespace)}`;
  return {
    query:
      `mutation($id: ID!, $input: JSON) { start(workflowId: $id, input: $input${within}) ` +
      "{ id awaitEnd { status results { nodes { payload } } } } }",
    variables: { id, input: exampleValue(inputSchema ?? undefined) ?? {} },
  };
}
