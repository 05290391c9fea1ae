import type { ReactNode } from "react";
import { links, navigate, useRoute } from "../app/routes.js";
import { nameOf, useWorkflowAddresses } from "./use-workflows.js";

/** Sets the parameters `namespace` and `workflowId`. An option's value is the two with a slash, which no id holds. */
export function WorkflowFilter(): ReactNode {
  const route = useRoute();
  const { namespace = "default", workflowId } = route.parameters;
  const chosen = workflowId ? [{ namespace, workflowId }] : [];
  const addresses = [...useWorkflowAddresses(), ...chosen];
  const names = new Map(
    addresses.map((address) => [`${address.namespace}/${address.workflowId}`, nameOf(address)]),
  );
  return (
    <select
      aria-label="Workflow"
      value={workflowId ? `${namespace}/${workflowId}` : ""}
      onChange={(event) => {
        const [namespace, workflowId] = event.target.value.split("/");
        navigate(links.changing(route, { namespace, workflowId, after: null }));
      }}
    >
      <option value="">All workflows</option>
      {[...names].map(([value, name]) => (
        <option key={value} value={value}>
          {name}
        </option>
      ))}
    </select>
  );
}
