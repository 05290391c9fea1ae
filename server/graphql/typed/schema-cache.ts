import type { GraphQLSchema } from "graphql";
import { LRUCache } from "lru-cache";
import type { DeployedWorkflow } from "../../../sdk/model/backend.js";
import type { Operations } from "../../engine/operations.js";
import type { Access } from "../access.js";
import { keep } from "../guards.js";
import { coreSchema } from "../schema.js";
import { mayUseTypedMutations, withTypedMutations } from "./mutations.js";

/** The current workflows, and the schemas built so far, keyed by the workflows in each. Discarded when they change. */
interface CacheState {
  readonly workflows: readonly DeployedWorkflow[];
  readonly schemas: LRUCache<string, GraphQLSchema>;
}

/** Builds and caches a schema for each caller, with the mutations of only those workflows that the caller may see. */
export class SchemaCache {
  readonly close: () => void;
  readonly #operations: Operations;
  #state: Promise<CacheState> | undefined;

  constructor(operations: Operations) {
    this.#operations = operations;
    this.close = operations.onWorkflowsChange(() => {
      this.#state = undefined;
    });
  }

  async schemaFor(access: Access, source: string): Promise<GraphQLSchema> {
    // For most operations, this avoids a permission check for each workflow.
    if (!mayUseTypedMutations(source)) return coreSchema;
    this.#state ??= this.#read();
    const { workflows, schemas } = await this.#state;
    const visible = await keep(workflows, async ({ id: workflowId, namespace }) => {
      const asked = { namespace, workflowId };
      return (
        (await access.allows({ ...asked, action: "readWorkflow" })) ||
        access.allows({ ...asked, action: "start" })
      );
    });
    const key = JSON.stringify(visible.map(({ namespace, id }) => [namespace, id]));
    const schema = schemas.get(key) ?? withTypedMutations(visible);
    schemas.set(key, schema);
    return schema;
  }

  async #read(): Promise<CacheState> {
    try {
      return { workflows: await this.#operations.workflows(), schemas: new LRUCache({ max: 50 }) };
    } catch (error) {
      this.#state = undefined;
      throw error;
    }
  }
}
