import {
  awaitBulkOperation,
  BULK_OPTIONS,
  type Bulk,
  type BulkCommand,
  type BulkOperation,
  type BulkOptions,
  type BulkRefusal,
  checkBulkOptions,
  unknownBulkOperation,
} from "../model/bulk.js";
import { checkedBulkFilter } from "../model/checked-filter.js";
import type { ExecutionFilter } from "../model/filters.js";
import { field, valueFrom } from "./graphql/field.js";
import { PAGE, pageField, pageOf, type RelayPage, readPage, relayPage } from "./graphql/selections.js";
import type { ServerConnection } from "./network/connection.js";

const OPERATION =
  "id command status filter namespaces perSecond total done skipped refused by createdAt endedAt";
const GRAPHQL_TYPES = { boolean: "Boolean", number: "Float", string: "ID" };
const byId = { id: "ID!" };

const ONE = field("query", "bulkOperation", byId, `{ ${OPERATION} }`);
const ALL = field("query", "bulkOperations", PAGE, relayPage(OPERATION));
const REFUSALS = field(
  "query",
  "bulkOperation",
  byId,
  `{ ${pageField("refusals", "executionId code message")} }`,
  PAGE,
);
const STOP = field("mutation", "stopBulkOperation", byId, `{ ${OPERATION} }`);

export function bulk(connection: ServerConnection): Bulk {
  function command(
    name: BulkCommand,
  ): (filter: ExecutionFilter, options?: BulkOptions) => Promise<BulkOperation> {
    const types = Object.entries(BULK_OPTIONS[name]).map(([option, type]) => [option, GRAPHQL_TYPES[type]]);
    const prepared = field(
      "mutation",
      name,
      { filter: "ExecutionFilter!", ...Object.fromEntries(types) },
      `{ ${OPERATION} }`,
    );
    return async (filter, options = {}) => {
      checkBulkOptions(name, options);
      return valueFrom(connection.requestOnce(prepared({ ...options, filter: checkedBulkFilter(filter) })));
    };
  }
  const bulkOperation: Bulk["bulkOperation"] = (id) => valueFrom(connection.request(ONE({ id })));
  return {
    retryAll: command("retryAll"),
    resumeAll: command("resumeAll"),
    cancelAll: command("cancelAll"),
    upgradeAll: command("upgradeAll"),
    erase: command("erase"),
    bulkOperation,
    bulkOperations: (request = {}) => readPage(request, (page) => valueFrom(connection.request(ALL(page)))),
    async bulkRefusals(id, page) {
      const found = await valueFrom<{ refusals: RelayPage<BulkRefusal> } | null>(
        connection.request(REFUSALS({ id, ...page })),
      );
      if (!found) throw unknownBulkOperation(id);
      return pageOf(found.refusals);
    },
    stopBulkOperation: (id) => valueFrom(connection.request(STOP({ id }))),
    awaitBulkOperation: (id, options) => awaitBulkOperation({ bulkOperation }, id, options),
  };
}
