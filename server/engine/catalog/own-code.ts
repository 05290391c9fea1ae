import type { Workflow } from "../../../sdk/format/workflow.js";
import type { GraphRow } from "../../store/definitions.js";
import type { WorkflowName } from "../../store/workflows.js";
import { nameOf } from "./stored-catalog.js";

export interface LoadedVersion {
  /** As this server loaded it. */
  readonly row: GraphRow;
  readonly workflow: Workflow;
}

/** The workflows that this server has loaded: at most one graph for each revision. */
export class OwnCode {
  /** All that it has ever loaded a workflow into. */
  readonly namespaces = new Set<string>();
  #byId = new Map<number, LoadedVersion>();
  /** Lowest revision first. */
  #byName = new Map<string, LoadedVersion[]>();

  get ids(): number[] {
    return [...this.#byId.keys()];
  }

  get all(): LoadedVersion[] {
    return [...this.#byId.values()];
  }

  has(definitionId: number): boolean {
    return this.#byId.has(definitionId);
  }

  get(definitionId: number): LoadedVersion | undefined {
    return this.#byId.get(definitionId);
  }

  /** By default, the highest. */
  ofRevision(workflow: WorkflowName, revision?: number): LoadedVersion | undefined {
    return this.#byName
      .get(nameOf(workflow))
      ?.findLast(({ row }) => (revision ?? row.revision) === row.revision);
  }

  /** What it has loaded, with these in place of any graph of the same revision. */
  with(added: readonly LoadedVersion[]): LoadedVersion[] {
    const all = [...this.#byId.values(), ...added];
    return [...new Map(all.map((each) => [`${nameOf(each.row)}/${each.row.revision}`, each])).values()];
  }

  /** Returns what was added or dropped. */
  replace(loaded: readonly LoadedVersion[]): LoadedVersion[] {
    const before = this.#byId;
    this.#byId = new Map(loaded.map((each) => [each.row.id, each]));
    this.#byName = new Map();
    for (const each of loaded.toSorted((a, b) => a.row.revision - b.row.revision)) {
      this.#byName.set(nameOf(each.row), [...(this.#byName.get(nameOf(each.row)) ?? []), each]);
      this.namespaces.add(each.row.namespace);
    }
    return [...before.values(), ...loaded].filter(({ row: { id } }) => before.get(id) !== this.#byId.get(id));
  }
}
