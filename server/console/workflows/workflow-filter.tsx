import type { ReactNode } from "react";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import { links, navigate, useRoute, type WorkflowAddress } from "../app/routes.js";
import { nameOf, useWorkflowAddresses } from "./use-workflows.js";

/** The parameters `namespace` and `workflowId`. An id without a namespace is in the default one, as everywhere. */
export function useWorkflowFilter(): Partial<WorkflowAddress> {
  const { namespace, workflowId } = useRoute().parameters;
  return { namespace: namespace ?? (workflowId && DEFAULT_NAMESPACE), workflowId };
}

export function WorkflowFilter(): ReactNode {
  const route = useRoute();
  const { namespace, workflowId } = useWorkflowFilter();
  const chosen = namespace && workflowId ? [{ namespace, workflowId }] : [];
  const addresses = [...useWorkflowAddresses(), ...chosen];
  const namespaces = new Set([...addresses.map((address) => address.namespace), namespace ?? []].flat());
  // An option's value is the namespace and the id with a slash, which neither holds.
  const names = new Map(
    addresses
      .filter((address) => workflowId !== undefined || address.namespace === (namespace ?? address.namespace))
      .map((address) => [`${address.namespace}/${address.workflowId}`, nameOf(address)]),
  );
  const choose = (namespace: string | undefined, workflowId?: string): void =>
    navigate(links.changing(route, { namespace, workflowId, after: null }));
  return (
    <div className="filters">
      <select aria-label="Namespace" value={namespace ?? ""} onChange={({ target }) => choose(target.value)}>
        <option value="">All namespaces</option>
        {[...namespaces].map((each) => (
          <option key={each} value={each}>
            {each}
          </option>
        ))}
      </select>
      <select
        aria-label="Workflow"
        value={workflowId ? `${namespace}/${workflowId}` : ""}
        onChange={({ target }) => {
          const [own, id] = target.value.split("/");
          choose(own || namespace, id);
        }}
      >
        <option value="">All workflows</option>
        {[...names].map(([value, name]) => (
          <option key={value} value={value}>
            {name}
          </option>
        ))}
      </select>
    </div>
  );
}
