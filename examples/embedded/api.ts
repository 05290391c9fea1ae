import { createHandler, type Engine, type Handler } from "millrace/server";
import { userOf } from "./login.js";

/** Support staff may do all that their role allows. Customers place orders, and see and cancel their own. */
export function createApi(engine: Engine): Handler {
  return createHandler({
    engine,
    authenticate: (request) => userOf(request.headers.get("cookie")),
    authorize({ caller, action, workflowId, execution }) {
      if (caller.department === "support") return true;
      if (action === "start") return workflowId === "order";
      if (action === "read" || action === "cancel") return execution?.startedBy === caller.name;
      // Each row of a list must pass `read` too.
      return action === "list";
    },
  });
}
