import type { Client } from "../../../sdk/client/client.js";
import { type BulkOperation, unknownBulkOperation } from "../../../sdk/model/bulk.js";
import { type RemoteFlags, withServer } from "../remote/connect.js";
import { firstItems } from "../remote/first-items.js";
import { followBulk, reportBulk } from "../remote/follow-bulk.js";
import { describeCounts } from "../terminal/bulk-wording.js";
import { printListing } from "../terminal/listing.js";
import { oneLine } from "../terminal/output.js";
import { formatTable, type Row } from "../terminal/table.js";
import { formatTime, preview } from "../terminal/wording.js";

export interface OperationFlags extends RemoteFlags {
  readonly watch?: boolean;
  readonly stop?: boolean;
  readonly limit: number;
}

export function bulk(id: string | undefined, flags: OperationFlags): Promise<void> {
  if (id === undefined && (flags.watch || flags.stop))
    throw new Error('Give the id of a bulk operation. "millrace bulk" lists them.');
  return withServer(flags, async (client) => {
    if (id === undefined) return listOperations(client, flags);
    const operation = await (flags.stop ? client.stopBulkOperation(id) : client.bulkOperation(id));
    if (!operation) throw unknownBulkOperation(id);
    await (flags.watch ? followBulk(operation, flags) : reportBulk(client, operation, flags));
  });
}

async function listOperations(client: Client, { json, limit }: OperationFlags): Promise<void> {
  const found = await firstItems(limit, client.bulkOperations);
  await printListing({ ...found, noun: "bulk operations", first: "newest", format: formatOperations }, json);
}

function formatOperations(operations: readonly BulkOperation[]): string {
  return formatTable([["ID", "STATUS", "PROGRESS", "CREATED", "BY", "FILTER"], ...operations.map(rowOf)]);
}

function rowOf(operation: BulkOperation): Row {
  const { id, status, createdAt, by, filter } = operation;
  return [id, status, describeCounts(operation), formatTime(createdAt), oneLine(by ?? ""), preview(filter)];
}
