import { useServer } from "../http/test-server.js";
import { ask, dataOf, STREAMING } from "../http/transports.js";
import { collect } from "../support/engines.js";
import { workflows } from "./workflows.js";

export const START =
  "mutation ($id: ID!, $input: JSON) { start(workflowId: $id, input: $input) { id awaitEnd { status result } } }";

/** A server without keys that has the test workflows, and short ways to ask it things. */
export function useApi() {
  const server = useServer({ workflows });
  const run = (query: string, variables?: Record<string, unknown>) =>
    dataOf(server.url, { query, variables });
  const refusal = async (query: string, variables?: Record<string, unknown>) =>
    (await ask(server.url, { query, variables })).errors?.[0];

  const finish = async (id: string, input?: unknown) => (await run(START, { id, input })).start;

  async function startReview() {
    const { startReview } = await run(`mutation { startReview(input: { title: "Draft" }) { id } }`);
    const [, websocket] = STREAMING[1] as (typeof STREAMING)[number];
    const query = `subscription { execution(id: "${startReview.id}") { waits { id } } }`;
    await collect(websocket(server.url, { query }), ({ data }) => data.execution.waits.length > 0);
    return startReview.id as string;
  }

  return { server, run, refusal, finish, startReview };
}
